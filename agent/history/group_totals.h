#pragma once

#include "absl/container/flat_hash_map.h"
#include "agent/history/app_sums.h"
#include "agent/model/moment.h"

// Works out the figures of a workload, a namespace or a cluster from those of its members, by
// each figure's rule in model/figures.h: mostly the sum, and for a ratio the worst. A group has no
// cgroup and is never stored, so its row is added to each moment that is read. Moments of one
// second and the summary of them give the same totals. A group's peak is its highest second, which
// a summary tells only if one member ran at a time, and is otherwise absent. Any thread may call.
namespace cristat::history {

// By a group's key: its seconds, peaks and histograms in a summary, as found from single seconds.
using GroupStats = absl::flat_hash_map<std::string, std::shared_ptr<const SummaryStats>>;

// Adds a row for each group of the moment's pods. `kind` is kWorkload or kNamespace.
void AddGroups(Entity::Kind kind, Moment& moment, const GroupStats& known = {});

// Returns what the total of a cluster's rows of `kind` is about. `kind` is kNode or kPod.
std::shared_ptr<const Entity> TotalOf(Entity::Kind kind, bool is_partial = false);

// Returns that total's row. It is named "partial-total" if the moment has a gap.
Row ClusterTotal(Entity::Kind kind, const Moment& cluster, const GroupStats& known = {});

// Adds the rows of all namespaces and workloads, and both totals of a cluster.
Moment WithGroups(Moment moment);

// Without a runtime each pod stands for a cgroup, whose figures include those of the cgroups below
// it. Returns whether `inner` is below `outer` in the same workload, and so must not be added
// again.
bool IsNestedCgroup(const Entity& inner, const Entity& outer);

// A pod that ran unmeasured for less than this share of the time does not void its group's mean.
inline constexpr double kMaxUnknownShare = 0.1;

// A group's figures, from those of its members. Members are added one by one, each summed up over
// time, so that Aggregator can forget each pod that has ended.
class MemberTotals {
 public:
  void Add(const Row& member);

  // Overwrites the group's figures. `stats` is null for a single second, and else says in how many
  // seconds the group had a member.
  void ApplyTo(Row& group, SummaryStats* stats) const;

 private:
  Figures values_;     // The sum or the worst. A mean counts once for each of its seconds.
  Figures unknown_;    // How many members, or for a mean how many of their seconds, had no value.
  Figures increases_;  // The sum of each counter's increase.
  AppSums app_;
  WallTime last_seen_;
  bool is_partial_ = false;
};

}  // namespace cristat::history
