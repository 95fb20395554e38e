#pragma once

#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "agent/base/json_writer.h"
#include "agent/cluster/api_request.h"
#include "agent/net/message.h"

// The replies that all Kubernetes APIs have in common: an object, a list, a table and a Status.
namespace cristat::cluster {

// Returns an object of that kind. `write` adds the other members.
net::Response JsonResponse(absl::string_view kind, absl::string_view api_version,
                           absl::FunctionRef<void(JsonWriter&)> write);

// Returns a list object. `write` adds its items.
net::Response ListResponse(absl::string_view kind, absl::string_view api_version,
                           absl::FunctionRef<void(JsonWriter&)> write);

struct TableColumn {
  const char* name;
  const char* format = "";
  const char* type = "string";
  unsigned priority = 0;  // Above 0, only `-o wide` shows it.
};

// Returns the Table that `kubectl get` asks for and prints. `write` calls WriteTableRow.
net::Response TableResponse(std::span<const TableColumn> columns,
                            absl::FunctionRef<void(JsonWriter&)> write);

// `write_object` adds the metadata of the row's object, or all of that but its type.
void WriteTableRow(const ApiRequest& request, absl::string_view kind,
                   absl::FunctionRef<void()> write_cells,
                   absl::FunctionRef<void(bool is_whole)> write_object, JsonWriter& json);

// Returns a Status object, which is how kubectl and the HPA expect an error.
net::Response Failure(unsigned status, absl::string_view message);

// The same for an error: 404 for NotFound, 413 for OutOfRange, 429 for ResourceExhausted, 503 for
// Unavailable, and otherwise 400.
net::Response Failure(const absl::Status& error);

}  // namespace cristat::cluster
