#pragma once

#include <vector>

#include "agent/cluster/cluster.h"
#include "agent/cluster/join/admission.h"

// Joins the nodes' rows into the cluster's moments, adds the groups of the query's fold, and marks
// what the gaps make partial. The join's thread calls it, and the budget tells of a failure.
namespace cristat::cluster {

// Calls `visit` with each step up to `until` that has a row or a gap. It has one block of each node
// unpacked at a time. Where a node has only a summary that is longer than the step, the others'
// rows of that time are summed up too.
void JoinSteps(const query::v1::Query& query, const std::vector<AdmittedAnswer>& answers,
               const std::vector<Gap>& gaps, WallTime until, JoinBudget& budget,
               absl::FunctionRef<void(const Moment&)> visit);

// Joins the one moment of each node, whatever their clocks say.
Moment JoinPresent(const query::v1::Query& query, const std::vector<AdmittedAnswer>& answers,
                   const Coverage& coverage, const Cluster& cluster, JoinBudget& budget);

}  // namespace cristat::cluster
