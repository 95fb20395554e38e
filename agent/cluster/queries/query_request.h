#pragma once

#include <optional>
#include <string>

#include "agent/cluster/metrics/metrics_apis.h"
#include "agent/model/namespace_identity.h"
#include "agent/model/spans.h"
#include "proto/query.pb.h"

namespace cristat::cluster {

// The API group cristat.io. Its `answer` is null, because Queries answers it.
extern const MetricsApi kQueries;

// An HTTP request to cristat.io, checked and turned into the query that agents get.
struct QueryRequest {
  // The error is NotFound for a path that is no route, and otherwise InvalidArgument.
  static absl::StatusOr<QueryRequest> Parse(const ApiRequest& request, absl::string_view parameters,
                                            WallTime now);

  // The same for `podfindings` and `nodefindings`, which select as a query for events does.
  static absl::StatusOr<QueryRequest> ParseForFindings(ApiRequest request,
                                                       absl::string_view parameters, WallTime now);

  bool IsAboutPresent() const { return query.topic() == query::v1::Query::SAMPLE; }

  TimeRange range() const {
    return {FromUnixSeconds(query.since()), FromUnixSeconds(query.until())};
  }

  // Returns the kind of the reply, such as "PodHistory".
  const char* Kind() const;

  // Leaves out the past of a deleted namespace that had the same name, and perhaps another owner.
  // `identity` is absent if the namespace does not exist.
  void HideEarlierNamespace(const std::optional<NamespaceIdentity>& identity);

  query::v1::Query query;  // Selects nothing beyond what the request was authorised for.
  LabelSelector labels;
  std::string node;  // Empty for all nodes.
  bool selects_nothing = false;

  // The user may see only this namespace, and so learns of no node that none of its pods ran on.
  bool is_confined = false;
  NamespaceIdentity namespace_identity;  // Only what it owns is selected.
};

// Keeps a request of a user who may see only its namespace to that. An error is Unavailable.
absl::Status Confine(const net::Request& http, const Directory& directory, QueryRequest& request);

// Sets the query's range. An empty one becomes the first second of 1970, of which no node has
// anything, since the nodes are still asked for the extent of their recordings.
void SetRange(TimeRange range, query::v1::Query& query);

}  // namespace cristat::cluster
