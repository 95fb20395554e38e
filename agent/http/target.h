#pragma once

#include "absl/strings/string_view.h"

// What a request's path and query ask for.
namespace cristat::http {

// The subresource of the node that guards `path`. Like kubelet, it asks for the most powerful one,
// "proxy", for whatever is not plainly stats or metrics.
absl::string_view Subresource(absl::string_view path);

// Like kubelet, only for the exact value "true", given once.
bool IsSwitchedOn(absl::string_view query, absl::string_view name);

}  // namespace cristat::http
