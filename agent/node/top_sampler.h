#pragma once

#include <memory>

#include "agent/model/moment_source.h"
#include "agent/node/find_node.h"

// The sampling that `top` does in its own process where no agent runs.
namespace cristat {

size_t TopSamplerThreads();

// Returns once the first rates are known, after about a second and a half.
absl::StatusOr<std::unique_ptr<MomentSource>> StartTopSampler(const NodeOptions& options);

}  // namespace cristat
