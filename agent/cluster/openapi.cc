#include "agent/cluster/openapi.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "agent/base/json_writer.h"
#include "agent/base/version.h"
#include "agent/cluster/schemas.h"

namespace cristat::cluster {
namespace {

struct GroupVersion {
  const MetricsApi* api;
  absl::string_view version;

  std::string Path() const { return absl::StrCat("apis/", api->group, "/", version); }

  // Another server's definitions may stand beside these in the cluster's document.
  std::string NameOf(absl::string_view kind) const {
    return absl::StrCat("io.cristat.", api->group, ".", version, ".", kind);
  }

  void WriteKind(absl::string_view key, absl::string_view kind, JsonWriter& json) const {
    json.Object(key, [&] {
      json.Text("group", api->group);
      json.Text("version", version);
      json.Text("kind", kind);
    });
  }
};

void WriteSchema(const Schema& schema, JsonWriter& json) {
  absl::string_view type = schema.type;
  const auto write_value = [&] {
    json.Text("type", type == "time" ? "string" : type);
    if (type == "time") json.Text("format", "date-time");
    if (schema.fields.empty()) return;
    json.Object("properties", [&] {
      for (const Schema& field : schema.fields)
        json.Object(field.name, [&] { WriteSchema(field, json); });
    });
  };
  json.Text("description", schema.description);
  if (!absl::ConsumeSuffix(&type, "[]")) return write_value();
  json.Text("type", "array");
  json.Object("items", write_value);
}

void WriteDefinitions(const GroupVersion& group, JsonWriter& json) {
  std::map<absl::string_view, Schema> kinds;
  for (const ApiResource& resource : group.api->resources()) {
    kinds[resource.kind] = SchemaOf(resource.kind, group.version);
  }
  for (auto& entry : kinds) {
    Schema& schema = entry.second;
    schema.fields.push_back({"apiVersion", "string", "The group and its version."});
    schema.fields.push_back({"kind", "string", "The kind of this object."});
    json.Object(group.NameOf(schema.name), [&] {
      WriteSchema(schema, json);
      json.Array("x-kubernetes-group-version-kind",
                 [&] { group.WriteKind("", schema.name, json); });
    });
  }
}

// Gives each resource the path of one object. kubectl finds its kind by that.
void WritePaths(const GroupVersion& group, bool is_v3, JsonWriter& json) {
  for (const ApiResource& resource : group.api->resources()) {
    // A custom metric is a subresource, as in "pods/cpu_cores".
    const size_t slash = std::min(resource.name.find('/'), resource.name.size());
    const std::string path =
        absl::StrCat("/", group.Path(), resource.is_namespaced ? "/namespaces/{namespace}/" : "/",
                     resource.name.substr(0, slash), "/{name}", resource.name.substr(slash));
    const std::string reference =
        absl::StrCat(R"({"$ref":")", is_v3 ? "#/components/schemas/" : "#/definitions/",
                     group.NameOf(resource.kind), "\"}");
    const auto write_parameter = [&](const char* name) {
      json.Object("", [&] {
        json.Text("name", name);
        json.Text("in", "path");
        json.Boolean("required", true);
        is_v3 ? json.Verbatim("schema", R"({"type":"string"})") : json.Text("type", "string");
      });
    };
    const auto write_reply = [&] {
      json.Text("description", "OK");
      if (!is_v3) return json.Verbatim("schema", reference);
      json.Verbatim("content", absl::StrCat(R"({"application/json":{"schema":)", reference, "}}"));
    };
    json.Object(path, [&] {
      json.Array("parameters", [&] {
        if (resource.is_namespaced) write_parameter("namespace");
        write_parameter("name");
      });
      json.Object("get", [&] {
        json.Object("responses", [&] { json.Object("200", write_reply); });
        json.Text("x-kubernetes-action", "get");
        group.WriteKind("x-kubernetes-group-version-kind", resource.kind, json);
      });
    });
  }
}

void WriteDocument(std::span<const GroupVersion> groups, bool is_v3, JsonWriter& json) {
  json.Text(is_v3 ? "openapi" : "swagger", is_v3 ? "3.0.0" : "2.0");
  json.Object("info", [&] {
    json.Text("title", "cristat");
    json.Text("version", kVersion);
  });
  json.Object("paths", [&] {
    for (const GroupVersion& group : groups) WritePaths(group, is_v3, json);
  });
  const auto write_all = [&] {
    for (const GroupVersion& group : groups) WriteDefinitions(group, json);
  };
  is_v3 ? json.Object("components", [&] { json.Object("schemas", write_all); })
        : json.Object("definitions", write_all);
}

net::Response Document(absl::FunctionRef<void(JsonWriter&)> write) {
  auto text = std::make_shared<std::string>();
  {
    JsonWriter json(*text);
    json.Object("", [&] { write(json); });
  }
  return {.content_type = "application/json", .body = std::move(text)};
}

}  // namespace

std::optional<net::Response> AnswerOpenApi(absl::string_view path,
                                           std::span<const MetricsApi* const> apis) {
  if (!absl::ConsumePrefix(&path, "/openapi/")) return std::nullopt;
  std::vector<GroupVersion> groups;
  for (const MetricsApi* api : apis) {
    for (const absl::string_view version : api->versions) {
      if (!version.empty()) groups.push_back({api, version});
    }
  }
  if (path == "v2") return Document([&](JsonWriter& json) { WriteDocument(groups, false, json); });
  for (const GroupVersion& group : groups) {
    if (path != "v3/" + group.Path()) continue;
    return Document([&](JsonWriter& json) { WriteDocument({&group, 1}, true, json); });
  }
  if (path != "v3") return std::nullopt;
  return Document([&](JsonWriter& json) {
    json.Object("paths", [&] {
      for (const GroupVersion& group : groups) {
        json.Object(group.Path(),
                    [&] { json.Text("serverRelativeURL", "/openapi/v3/" + group.Path()); });
      }
    });
  });
}

}  // namespace cristat::cluster
