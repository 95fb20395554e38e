#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"

// What a request's path and query ask for.
namespace cristat::http {

// The path that a request's target names, in origin or absolute form and without its query. It is
// decoded and cleaned as kubelet does it. Absent if the target is malformed.
std::optional<std::string> CleanPath(absl::string_view target);

// The subresource of the node that guards `path`. Like kubelet, it asks for the most powerful one,
// "proxy", for whatever is not plainly stats or metrics.
absl::string_view Subresource(absl::string_view path);

// Like kubelet, only for the exact value "true", given once. The query may be percent-encoded.
bool IsSwitchedOn(absl::string_view query, absl::string_view name);

}  // namespace cristat::http
