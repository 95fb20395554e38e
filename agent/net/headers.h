#pragma once

#include "absl/strings/string_view.h"

namespace cristat::net {

// Returns whether an Accept-Encoding value gives gzip a weight above zero, by name or else through
// "*".
bool AcceptsGzip(absl::string_view accept_encoding);

// Returns the token in an Authorization value, or "" if it holds no well-formed bearer token.
absl::string_view BearerToken(absl::string_view authorization);

}  // namespace cristat::net
