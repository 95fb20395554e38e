#include "cgroups/paths.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace cristat::cgroups {
namespace {

// Returns "" for the root slice, "-.slice".
std::string ExpandSlice(absl::string_view slice) {
  std::string path;
  std::string prefix;
  for (absl::string_view part :
       absl::StrSplit(absl::StripSuffix(slice, ".slice"), '-', absl::SkipEmpty())) {
    absl::StrAppend(&prefix, prefix.empty() ? "" : "-", part);
    absl::StrAppend(&path, "/", prefix, ".slice");
  }
  return path;
}

}  // namespace

std::string ExpandCgroupName(absl::string_view name) {
  if (absl::StartsWith(name, "/")) {
    while (name.size() > 1 && name.back() == '/') name.remove_suffix(1);
    return std::string{name};
  }
  const std::vector<absl::string_view> parts = absl::StrSplit(name, ':');
  if (parts.size() == 1 && absl::EndsWith(name, ".slice")) {
    const std::string path = ExpandSlice(name);
    return path.empty() ? "/" : path;
  }
  if (parts.size() != 3) return "";
  const std::string slice = ExpandSlice(parts[0].empty() ? "system.slice" : parts[0]);
  if (absl::EndsWith(parts[2], ".slice")) return absl::StrCat(slice, "/", parts[2]);
  return absl::StrCat(slice, "/", parts[1], "-", parts[2], ".scope");
}

absl::string_view ParentOf(absl::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == absl::string_view::npos) return "";
  return path.substr(0, std::max<size_t>(slash, 1));
}

absl::string_view BaseName(absl::string_view path) { return path.substr(path.rfind('/') + 1); }

absl::string_view ContainerIdIn(absl::string_view name) {
  constexpr size_t kLength = 64;
  size_t run = 0;
  for (size_t i = 0; i < name.size(); ++i) {
    run = absl::ascii_isxdigit(name[i]) ? run + 1 : 0;
    if (run == kLength) return name.substr(i + 1 - kLength, kLength);
  }
  return {};
}

}  // namespace cristat::cgroups
