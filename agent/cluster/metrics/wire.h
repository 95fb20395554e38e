#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "agent/base/json_writer.h"
#include "agent/net/message.h"

// The replies that all Kubernetes APIs have in common: an object, a list and a Status.
namespace cristat::cluster {

// Returns an object of that kind. `write` adds the other members.
net::Response JsonResponse(absl::string_view kind, absl::string_view api_version,
                           absl::FunctionRef<void(JsonWriter&)> write);

// Returns a list object. `write` adds its items.
net::Response ListResponse(absl::string_view kind, absl::string_view api_version,
                           absl::FunctionRef<void(JsonWriter&)> write);

// Returns a Status object, which is how kubectl and the HPA expect an error.
net::Response Failure(unsigned status, absl::string_view message);

// The same for an error: 404 for NotFound, 429 for ResourceExhausted, 503 for Unavailable, and
// otherwise 400.
net::Response Failure(const absl::Status& error);

}  // namespace cristat::cluster
