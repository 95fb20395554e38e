#include "agent/cli/spelling.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace cristat {
namespace {

size_t EditDistance(absl::string_view from, absl::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string Suggestion(absl::string_view word, const std::vector<std::string>& known) {
  // Kubelet's --container-runtime-endpoint, for one, ends in a flag of cristat's.
  const auto distance = [word](const std::string& other) {
    const bool is_ending = other.starts_with("--") && absl::EndsWith(word, other.substr(1));
    return is_ending ? 1 : EditDistance(word, other);
  };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  if (nearest == known.end() || distance(*nearest) > std::min<size_t>(3, word.size() / 2))
    return "";
  return absl::StrCat(" (did you mean ", *nearest, "?)");
}

}  // namespace cristat
