#include "agent/net/target.h"

#include <boost/url/encode.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/pct_string_view.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace cristat::net {
namespace {

// Boost's parse_query would refuse a whole query for one character that Kubernetes accepts, such as
// the '>' of a label selector.
std::vector<std::optional<std::string>> QueryValues(absl::string_view query,
                                                    absl::string_view name) {
  std::vector<std::optional<std::string>> values;
  for (const absl::string_view parameter : absl::StrSplit(query, '&')) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(parameter, absl::MaxSplits('=', 1));
    if (PercentDecode(parts.first) != name) continue;
    values.push_back(PercentDecode(absl::StrReplaceAll(parts.second, {{"+", " "}})));
  }
  return values;
}

}  // namespace

std::optional<std::string> PercentDecode(absl::string_view text) {
  const auto encoded = boost::urls::make_pct_string_view({text.data(), text.size()});
  return encoded ? std::optional(encoded->decode()) : std::nullopt;
}

std::string PercentEncode(absl::string_view text) {
  return boost::urls::encode({text.data(), text.size()}, boost::urls::unreserved_chars);
}

std::optional<std::string> QueryValue(absl::string_view query, absl::string_view name) {
  const std::vector<std::optional<std::string>> values = QueryValues(query, name);
  return values.empty() ? "" : values.front();
}

std::optional<std::string> CleanPath(absl::string_view target) {
  std::optional<std::string> path;
  if (absl::StartsWith(target, "/")) {
    path = PercentDecode(target);
  } else if (const auto url = boost::urls::parse_absolute_uri({target.data(), target.size()});
             url && url->has_authority()) {
    path = url->path();
  }
  if (!path) return std::nullopt;
  return std::filesystem::path("/./" + *path).lexically_normal().string();
}

bool IsSwitchedOn(absl::string_view query, absl::string_view name) {
  return QueryValues(query, name) == std::vector<std::optional<std::string>>{"true"};
}

}  // namespace cristat::net
