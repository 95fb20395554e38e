#pragma once

#include "absl/functional/function_ref.h"
#include "agent/commands/remote/query_client.h"

namespace cristat::remote {

// Joins the nodes' moments into those of the cluster, and calls `visit` with each until that
// returns false. Where one node has only a summary, the others' seconds of that time are summed up
// too.
absl::Status MergeMoments(const Answers& answers, absl::FunctionRef<bool(const Moment&)> visit);

// Joins the one moment of each node, whatever their clocks say. The result has no time.
absl::StatusOr<Moment> MergeSamples(const Answers& answers);

}  // namespace cristat::remote
