#pragma once

#include <optional>
#include <span>

#include "agent/cluster/metrics/metrics_apis.h"

namespace cristat::cluster {

// Answers /openapi/v2, /openapi/v3 and the documents that this lists, for kube-apiserver to merge
// into the cluster's. Returns nothing for any other path.
std::optional<net::Response> AnswerOpenApi(absl::string_view path,
                                           std::span<const MetricsApi* const> apis);

}  // namespace cristat::cluster
