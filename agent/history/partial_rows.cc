#include "agent/history/partial_rows.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace cristat::history {
namespace {

bool MayBeOfWorkload(const Gap& gap, const Entity& entity) {
  if (gap.workload.kind.empty()) return true;
  return entity.workload.kind.empty() ? gap.pod.empty() || gap.pod == entity.name
                                      : gap.workload == entity.workload;
}

// A gap that names no pod may be that of any pod that can have been on its node at the time.
bool MayBeOfPod(const Gap& gap, const Row& row, const Moment& moment) {
  const Entity& pod = *row.entity;
  if (!gap.pod.empty()) return gap.pod == pod.pod;
  if (!MayBeOfWorkload(gap, pod)) return false;
  const TimeRange lost = gap.span.Within({moment.time, moment.end});
  const TimeRange seen = row.stats ? TimeRange{row.stats->first_seen, row.stats->last_seen}
                                   : TimeRange{moment.time, moment.end};
  const bool has_hole = row.stats && row.stats->seconds * 1s <= seen.until - seen.since;
  const bool was_seen = seen.Within(lost) == lost && !has_hole;
  if (was_seen && gap.node != pod.node) return false;
  // Only a StatefulSet gives a pod's name to the next, which may be on any node.
  if (pod.workload.kind == "StatefulSet") return true;
  const WallTime created_at = row.stats && row.stats->first_created_at != kEpoch
                                  ? row.stats->first_created_at
                                  : std::min(pod.created_at, seen.since);
  return (gap.node.empty() || gap.node == pod.node) && Floor(created_at, 1s) <= lost.until &&
         seen.until + 1s >= lost.since;
}

// Finds the gaps that may concern a row, so that thousands of each take no quadratic time.
class GapIndex {
 public:
  explicit GapIndex(const Moment& moment) : moment_(moment) {
    for (const Gap& gap : moment.gaps) {
      nodes_.insert(gap.node);
      by_namespace_[gap.namespace_name].push_back(&gap);
      by_pod_[gap.pod].push_back(&gap);
    }
  }

  bool Touches(const Row& row) const {
    const Entity& entity = *row.entity;
    const std::string& namespace_name = entity.namespace_name;
    switch (entity.kind) {
      case Entity::Kind::kTotal:
        return true;
      case Entity::Kind::kNode:
        return nodes_.contains(entity.node);
      case Entity::Kind::kNamespace:
        return by_namespace_.contains(namespace_name) || by_namespace_.contains("");
      case Entity::Kind::kWorkload:
        return AnyOf(by_namespace_, namespace_name,
                     [&](const Gap& gap) { return MayBeOfWorkload(gap, entity); });
      case Entity::Kind::kPod:
        return AnyOf(by_pod_, entity.pod, [&](const Gap& gap) {
          return (gap.namespace_name.empty() || gap.namespace_name == namespace_name) &&
                 MayBeOfPod(gap, row, moment_);
        });
      default:
        return false;
    }
  }

 private:
  using GapsByName = absl::flat_hash_map<absl::string_view, std::vector<const Gap*>>;

  // Tries the gaps of that name, and those without one.
  template <typename Test>
  static bool AnyOf(const GapsByName& gaps, absl::string_view name, Test test) {
    return std::ranges::any_of(std::array{name, absl::string_view()}, [&](absl::string_view key) {
      const auto found = gaps.find(key);
      return found != gaps.end() &&
             std::ranges::any_of(found->second, [&](const Gap* gap) { return test(*gap); });
    });
  }

  const Moment& moment_;
  absl::flat_hash_set<absl::string_view> nodes_;
  GapsByName by_namespace_;
  GapsByName by_pod_;
};

}  // namespace

void MarkPartial(Moment& moment) {
  if (moment.gaps.empty()) return;
  const GapIndex index(moment);
  absl::flat_hash_set<absl::string_view> pods;
  for (Row& row : moment.rows) {
    row.is_partial = row.is_partial || index.Touches(row);
    if (row.is_partial && row.entity->kind == Entity::Kind::kPod) pods.insert(row.entity->key);
  }
  for (Row& row : moment.rows) row.is_partial |= pods.contains(row.entity->PodKey());
}

std::vector<Gap> GapsWithin(const std::vector<Gap>& gaps, TimeRange span) {
  std::vector<Gap> within;
  std::ranges::copy_if(gaps, std::back_inserter(within),
                       [&](const Gap& gap) { return gap.span.Overlaps(span.since, span.until); });
  return within;
}

}  // namespace cristat::history
