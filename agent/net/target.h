#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"

// Readers of a request's path and query.
namespace cristat::net {

// Returns the path that a request's target names, in origin or absolute form and without its query.
// The path is decoded and cleaned as kubelet does it, and absent if the target is malformed.
std::optional<std::string> CleanPath(absl::string_view target);

// Returns nothing if a percent sign lacks its two digits.
std::optional<std::string> PercentDecode(absl::string_view text);
std::string PercentEncode(absl::string_view text);

// Returns the first value of a parameter, decoded, and "" if there is none. It is absent if the
// value is malformed.
std::optional<std::string> QueryValue(absl::string_view query, absl::string_view name);

// Returns whether the query gives the exact value "true" once, which is kubelet's rule. The query
// may be percent-encoded.
bool IsSwitchedOn(absl::string_view query, absl::string_view name);

}  // namespace cristat::net
