#include "agent/cluster/metrics/wire.h"

#include "agent/base/text.h"

namespace cristat::cluster {
namespace {

const char* ReasonFor(unsigned status) {
  constexpr std::pair<unsigned, const char*> kReasons[] = {{400, "BadRequest"},
                                                           {401, "Unauthorized"},
                                                           {403, "Forbidden"},
                                                           {404, "NotFound"},
                                                           {405, "MethodNotAllowed"},
                                                           {406, "NotAcceptable"},
                                                           {413, "RequestEntityTooLarge"},
                                                           {429, "TooManyRequests"},
                                                           {503, "ServiceUnavailable"}};
  for (const auto& [code, reason] : kReasons) {
    if (code == status) return reason;
  }
  return "InternalError";
}

}  // namespace

net::Response JsonResponse(absl::string_view kind, absl::string_view api_version,
                           absl::FunctionRef<void(JsonWriter&)> write) {
  auto text = std::make_shared<std::string>();
  {
    JsonWriter json(*text);
    json.Object("", [&] {
      json.Text("kind", kind);
      json.Text("apiVersion", api_version);
      write(json);
    });
  }
  return {.content_type = "application/json", .body = std::move(text)};
}

net::Response ListResponse(absl::string_view kind, absl::string_view api_version,
                           absl::FunctionRef<void(JsonWriter&)> write) {
  return JsonResponse(kind, api_version, [&](JsonWriter& json) {
    json.Verbatim("metadata", "{}");
    json.Array("items", [&] { write(json); });
  });
}

net::Response TableResponse(std::span<const TableColumn> columns,
                            absl::FunctionRef<void(JsonWriter&)> write) {
  return JsonResponse("Table", "meta.k8s.io/v1", [&](JsonWriter& json) {
    json.Verbatim("metadata", "{}");
    json.Array("columnDefinitions", [&] {
      for (const TableColumn& column : columns) {
        json.Object("", [&] {
          json.Text("name", column.name);
          json.Text("type", column.type);
          json.Text("format", column.format);
          if (column.priority > 0) json.Integer("priority", column.priority);
        });
      }
    });
    json.Array("rows", [&] { write(json); });
  });
}

void WriteTableRow(const ApiRequest& request, absl::string_view kind,
                   absl::FunctionRef<void()> write_cells,
                   absl::FunctionRef<void(bool is_whole)> write_object, JsonWriter& json) {
  json.Object("", [&] {
    json.Array("cells", write_cells);
    if (request.row_object == ApiRequest::RowObject::kNone) return json.Verbatim("object", "null");
    // `kubectl get --sort-by` asks for each row's whole object.
    const bool is_whole = request.row_object == ApiRequest::RowObject::kWhole;
    json.Object("object", [&] {
      json.Text("kind", is_whole ? kind : "PartialObjectMetadata");
      json.Text("apiVersion", is_whole ? request.ApiVersion() : "meta.k8s.io/v1");
      write_object(is_whole);
    });
  });
}

net::Response Failure(unsigned status, absl::string_view message) {
  net::Response response = JsonResponse("Status", "v1", [&](JsonWriter& json) {
    json.Verbatim("metadata", "{}");
    json.Text("status", "Failure");
    json.Text("message", Printable(message));
    json.Text("reason", ReasonFor(status));
    json.Integer("code", status);
  });
  response.status = status;
  return response;
}

net::Response Failure(const absl::Status& error) {
  const unsigned status = absl::IsNotFound(error)            ? 404
                          : absl::IsOutOfRange(error)        ? 413
                          : absl::IsResourceExhausted(error) ? 429
                          : absl::IsUnavailable(error)       ? 503
                                                             : 400;
  return Failure(status, error.message());
}

}  // namespace cristat::cluster
