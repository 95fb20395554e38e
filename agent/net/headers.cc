#include "agent/net/headers.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace cristat::net {

bool AcceptsGzip(absl::string_view accept_encoding) {
  bool through_wildcard = false;
  for (const absl::string_view item : absl::StrSplit(accept_encoding, ',')) {
    const std::vector<absl::string_view> parts = absl::StrSplit(item, ';');
    double weight = 1;
    for (size_t i = 1; i < parts.size(); ++i) {
      const absl::string_view parameter = absl::StripAsciiWhitespace(parts[i]);
      if (absl::StartsWithIgnoreCase(parameter, "q=") &&
          !absl::SimpleAtod(parameter.substr(2), &weight)) {
        weight = 0;
      }
    }
    const absl::string_view coding = absl::StripAsciiWhitespace(parts[0]);
    if (absl::EqualsIgnoreCase(coding, "gzip") || absl::EqualsIgnoreCase(coding, "x-gzip")) {
      return weight > 0;
    }
    if (coding == "*") through_wildcard = weight > 0;
  }
  return through_wildcard;
}

absl::string_view BearerToken(absl::string_view authorization) {
  constexpr absl::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase(authorization, kScheme)) return {};
  absl::string_view token = absl::StripAsciiWhitespace(authorization.substr(kScheme.size()));
  token = token.substr(0, token.find(' '));  // Kubelet ignores any further words.
  return std::all_of(token.begin(), token.end(), absl::ascii_isgraph) ? token : "";
}

}  // namespace cristat::net
