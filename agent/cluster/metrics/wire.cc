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
                          : absl::IsResourceExhausted(error) ? 429
                          : absl::IsUnavailable(error)       ? 503
                                                             : 400;
  return Failure(status, error.message());
}

}  // namespace cristat::cluster
