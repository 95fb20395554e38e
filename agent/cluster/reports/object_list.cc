#include "agent/cluster/reports/object_list.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "agent/history/why/incident.h"

namespace cristat::cluster {
namespace {

void WriteObjectMetadata(const ObjectList::Object& object, JsonWriter& json) {
  json.Object("metadata", [&] {
    json.Text("name", object.name);
    json.Text("namespace", object.namespace_name);
    json.Time("creationTimestamp", object.created_at);
    if (object.labels.empty()) return;
    json.Object("labels", [&] {
      for (const auto& [key, value] : object.labels) {
        json.EscapedKey(key);
        json.Text("", value);
      }
    });
  });
}

void WriteCells(const ObjectList::Object& object, std::span<const TableColumn> columns,
                WallTime now, JsonWriter& json) {
  json.Text("", object.name);
  auto cell = object.cells.begin();
  for (const TableColumn& column : columns.subspan(1)) {
    if (column.format == absl::string_view("age")) {
      json.Text("", why::RoughLength(now - object.changed_at));
    } else if (column.type == absl::string_view("integer")) {
      json.Verbatim("", *cell++);
    } else {
      json.Text("", Printable(*cell++));
    }
  }
}

}  // namespace

std::string ObjectName(std::initializer_list<absl::string_view> parts) {
  std::string name;
  for (const absl::string_view part : parts) {
    if (!part.empty()) absl::StrAppend(&name, name.empty() ? "" : ".", absl::AsciiStrToLower(part));
  }
  std::ranges::replace_if(
      name, [](char c) { return !absl::ascii_isalnum(c) && c != '.'; }, '-');
  return name;
}

net::Response ObjectList::Answer(const ApiRequest& request, WallTime now) const {
  std::span<const Object> candidates = objects;
  if (!request.namespace_name.empty()) {
    candidates =
        std::ranges::equal_range(objects, request.namespace_name, {}, &Object::namespace_name);
  }
  std::vector<const Object*> selected;
  for (const Object& object : candidates) {
    if ((request.name.empty() || request.name == object.name) &&
        request.fields.Matches(object.namespace_name, object.name) &&
        request.labels.Matches(object.labels)) {
      selected.push_back(&object);
    }
  }
  const bool is_get = request.verb == "get";
  if (is_get && selected.empty()) {
    return Failure(404, absl::StrCat(request.resource, ".", request.group, " \"", request.name,
                                     "\" not found"));
  }
  const auto write_whole = [](const Object& object, JsonWriter& json) {
    WriteObjectMetadata(object, json);
    json.Verbatim("status", object.status);
  };
  net::Response response;
  if (request.wants_table) {
    response = TableResponse(columns, [&](JsonWriter& json) {
      for (const Object* object : selected) {
        WriteTableRow(
            request, kind, [&] { WriteCells(*object, columns, now, json); },
            [&](bool is_whole) {
              is_whole ? write_whole(*object, json) : WriteObjectMetadata(*object, json);
            },
            json);
      }
    });
  } else if (is_get) {
    response = JsonResponse(kind, request.ApiVersion(),
                            [&](JsonWriter& json) { write_whole(*selected.front(), json); });
  } else {
    response =
        ListResponse(absl::StrCat(kind, "List"), request.ApiVersion(), [&](JsonWriter& json) {
          for (const Object* object : selected)
            json.Object("", [&] { write_whole(*object, json); });
        });
  }
  for (const auto& [whose, warning] : warnings) {
    if (whose.empty() || request.namespace_name.empty() || whose == request.namespace_name) {
      response.warning = warning;
    }
  }
  return response;
}

}  // namespace cristat::cluster
