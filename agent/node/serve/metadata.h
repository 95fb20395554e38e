#pragma once

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace cristat::serve {

// Returns whether a header may be forwarded. gRPC writes its own headers itself, and aborts the
// process when given an illegal one.
inline bool MayPassOn(absl::string_view key, absl::string_view value) {
  const auto is_key_character = [](char c) {
    return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '-' || c == '_' || c == '.';
  };
  return !key.empty() && std::all_of(key.begin(), key.end(), is_key_character) &&
         key != "user-agent" && key != "content-type" && key != "te" && key != "host" &&
         (!absl::StartsWith(key, "grpc-") || key == "grpc-trace-bin" || key == "grpc-tags-bin") &&
         (absl::EndsWith(key, "-bin") ||
          std::all_of(value.begin(), value.end(), absl::ascii_isprint));
}

}  // namespace cristat::serve
