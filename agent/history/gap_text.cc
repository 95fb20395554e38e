#include "agent/history/gap_text.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/base/time/times.h"

namespace cristat::history {
namespace {

constexpr size_t kMaxCauses = 4;
constexpr size_t kMaxNames = 3;

// All gaps that have the same cause.
struct GapGroup {
  std::string cause;
  std::set<std::string> nodes;
  std::set<std::string> owners;  // Whose figures are missing. Has "" if that may be anyone.
  Spans spans;
};

std::string OwnerOf(const Gap& gap) {
  if (gap.workload.kind.empty()) {
    return gap.pod.empty() ? gap.namespace_name : absl::StrCat(gap.namespace_name, "/", gap.pod);
  }
  return absl::StrCat(gap.namespace_name, "/", absl::AsciiStrToLower(gap.workload.kind), "/",
                      gap.workload.name);
}

// The group with the latest gap comes first.
std::vector<GapGroup> GroupByCause(std::span<const Gap> gaps) {
  std::map<absl::string_view, GapGroup> by_cause;
  for (const Gap& gap : gaps) {
    if (gap.span.empty()) continue;
    GapGroup& group = by_cause[gap.cause];
    group.cause = gap.cause;
    if (!gap.node.empty()) group.nodes.insert(gap.node);
    group.owners.insert(OwnerOf(gap));
    group.spans.Add(gap.span);
  }
  std::vector<GapGroup> groups;
  groups.reserve(by_cause.size());
  for (auto& [cause, group] : by_cause) groups.push_back(std::move(group));
  std::ranges::sort(groups, std::greater(), [](const GapGroup& group) {
    return std::pair(group.spans.ranges().back().until, group.cause);
  });
  return groups;
}

std::string FirstNames(const std::set<std::string>& names) {
  const size_t named = std::min(names.size(), kMaxNames);
  return absl::StrCat(
      absl::StrJoin(names.begin(), std::next(names.begin(), static_cast<int>(named)), ", "),
      named < names.size() ? absl::StrCat(" and ", names.size() - named, " more") : "");
}

std::string NodesAndCause(const GapGroup& group) {
  return absl::StrCat(group.nodes.empty() ? "a node" : FirstNames(group.nodes), " (", group.cause,
                      ")");
}

std::string WhenText(const Spans& spans) {
  const std::vector<TimeRange>& ranges = spans.ranges();
  const std::string last = TimeWithZoneText(ranges.back().until);
  if (ranges.front().since == ranges.back().until) return "at " + last;
  const std::string first = TimeText(ranges.front().since);
  if (ranges.size() == 1) return absl::StrCat("from ", first, " to ", last);
  Duration sum{};
  for (const TimeRange range : ranges) sum += range.until - range.since + 1s;
  return absl::StrCat(DurationText(sum), " in ", ranges.size(), " gaps from ", first, " to ", last);
}

}  // namespace

std::vector<std::string> DescribeGaps(std::span<const Gap> gaps) {
  const std::vector<GapGroup> groups = GroupByCause(gaps);
  const bool fits = groups.size() <= kMaxCauses + 1;
  const size_t named = fits ? groups.size() : kMaxCauses;
  std::vector<std::string> lines;
  for (const GapGroup& group : std::span(groups).first(named)) {
    lines.push_back(
        absl::StrCat("no data from ", NodesAndCause(group),
                     group.owners.contains("") ? "" : " for " + FirstNames(group.owners), ", ",
                     WhenText(group.spans)));
  }
  if (fits) return lines;
  Spans rest;
  for (const GapGroup& group : std::span(groups).subspan(named)) rest.Add(group.spans);
  lines.push_back(absl::StrCat("more is missing for ", groups.size() - named, " other causes, ",
                               WhenText(rest)));
  return lines;
}

std::string DescribeCauses(std::span<const Gap> gaps) {
  std::string text;
  for (const GapGroup& group : GroupByCause(gaps)) {
    absl::StrAppend(&text, text.empty() ? "no data from " : ", nor from ", NodesAndCause(group));
  }
  return text;
}

}  // namespace cristat::history
