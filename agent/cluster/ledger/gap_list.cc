#include "agent/cluster/ledger/gap_list.h"

#include <algorithm>

namespace cristat::cluster {
namespace {

constexpr size_t kMaxGapsOfPart = GapList::kMaxGaps / 2;

}  // namespace

void GapList::Part::Add(Gap like, const Spans& spans) {
  if (detail > kPod) like.pod.clear();
  if (detail > kNode) like.node.clear();
  if (detail > kWorkload) like.workload = {};
  if (detail > kNamespace) like.namespace_name.clear();
  if (detail > kCause) like.cause = "there are several causes";
  Spans& group = groups[std::move(like)];
  ranges -= group.ranges().size();
  group.Add(spans);
  ranges += group.ranges().size();
}

void GapList::Part::Coarsen() {
  detail = static_cast<Detail>(detail + 1);
  ranges = 0;
  for (const auto& [like, spans] : std::exchange(groups, {})) Add(like, spans);
}

// Bridges the shortest pauses between a group's gaps, as many as it takes.
void GapList::Part::AppendTo(std::vector<Gap>& gaps) const {
  Duration max_bridged{};
  if (ranges > kMaxGapsOfPart) {
    std::vector<Duration> pauses;
    for (const auto& [like, spans] : groups) {
      const std::vector<TimeRange>& own = spans.ranges();
      for (size_t i = 1; i < own.size(); ++i) pauses.push_back(own[i].since - own[i - 1].until);
    }
    const auto last = pauses.begin() + static_cast<ptrdiff_t>(ranges - kMaxGapsOfPart - 1);
    std::ranges::nth_element(pauses, last);
    max_bridged = *last;
  }
  for (const auto& [like, spans] : groups) {
    const size_t first = gaps.size();
    for (const TimeRange range : spans.ranges()) {
      if (gaps.size() > first && range.since - gaps.back().span.until <= max_bridged) {
        gaps.back().span.until = range.until;
      } else {
        gaps.emplace_back(like).span = range;
      }
    }
  }
}

void GapList::Add(const Gap& like, const Spans& spans) {
  if (spans.empty()) return;
  Part& part = parts_[like.may_hide_oom_kill ? 1 : 0];
  part.Add(like, spans);
  while (part.detail < kWorkload ? part.ranges > kMaxNamedGaps
                                 : part.groups.size() > kMaxGapsOfPart) {
    part.Coarsen();
  }
}

std::vector<Gap> GapList::Take() {
  std::vector<Gap> gaps;
  for (const Part& part : std::exchange(parts_, {})) part.AppendTo(gaps);
  std::ranges::sort(gaps, {}, [](const Gap& gap) {
    return std::tuple(gap.span.since, ByOwnerAndCause::Key(gap));
  });
  return gaps;
}

}  // namespace cristat::cluster
