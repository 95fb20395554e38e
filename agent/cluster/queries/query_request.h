#pragma once

#include <optional>
#include <string>

#include "agent/cluster/metrics/metrics_apis.h"
#include "proto/query.pb.h"

namespace cristat::cluster {

// This is cristat's own group. Queries answers its requests, so it has no function for that.
extern const MetricsApi kQueries;

struct QueryRequest {
  // The error is NotFound for a path that is no route, and otherwise InvalidArgument.
  static absl::StatusOr<QueryRequest> Parse(const ApiRequest& request, absl::string_view parameters,
                                            WallTime now);

  bool IsAboutPresent() const { return query.topic() == query::v1::Query::SAMPLE; }

  // Leaves out the past of a deleted namespace that had the same name, and perhaps another owner.
  // `created_at` is absent if the namespace does not exist.
  void HideEarlierNamespace(std::optional<WallTime> created_at);

  query::v1::Query query;  // It selects nothing beyond what the request was authorised for.
  LabelSelector labels;
  std::string node;  // It is empty for all.
  bool selects_nothing = false;
};

}  // namespace cristat::cluster
