#pragma once

#include "agent/model/moment.h"

// Works out the figures of a workload, a namespace or a cluster from those of its members, by
// each figure's rule in model/figures.h: mostly the sum, and for a ratio the worst. A group has no
// cgroup and is never stored, so `top` and `history` add its row to each moment that they read.
// Moments of one second and the summary of them give the same totals, except that a summary cannot
// give a group's peaks. Any thread may call.
namespace cristat::history {

// Adds a row for each group of the moment's pods. `kind` is kWorkload or kNamespace.
void AddGroups(Entity::Kind kind, Moment& moment);

// Returns the total of a cluster's rows of `kind`, which is kNode or kPod. The row is named
// "partial-total" if some nodes gave no answer.
Row ClusterTotal(Entity::Kind kind, const Moment& cluster);

// Adds the rows of all namespaces and workloads, and both totals of a cluster.
Moment WithGroups(Moment moment);

// Without a runtime each pod stands for a cgroup, whose figures include those of the cgroups below
// it. Returns whether `inner` is below `outer` in the same workload, and so must not be added
// again.
bool IsNestedCgroup(const Entity& inner, const Entity& outer);

// The figures that a group takes from its members only once each has been summed up over time.
// Members are added one by one, so that Aggregator can forget each pod that has ended.
struct MemberTotals {
  Figures worst;      // The highest value of each kWorst figure.
  Figures increases;  // The sum of each counter's increase.

  void Add(const Row& member);

  // Overwrites the group's own values of those figures. `stats` is null for a single second.
  void ApplyTo(Figures& figures, SummaryStats* stats) const;
};

}  // namespace cristat::history
