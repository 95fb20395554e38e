#pragma once

#include <optional>
#include <string>

#include "agent/history/wire/reply_reader.h"
#include "agent/kube/api.h"

namespace cristat::remote {

// The part of a cluster that a query is about. An empty text sets no condition.
struct Selection {
  // What is optional is left out if the user may not see it, or there is too much of it.
  enum Need : uint8_t { kUnwanted, kOptional, kRequired };

  Need pods = kRequired;
  Need nodes = kUnwanted;
  std::string namespace_name;
  std::string selector;  // On the pods' labels, or on the nodes' if the pods are unwanted.
  std::string pod;
  Workload workload;
  std::string node;
};

// Sends queries to the server's API group cristat.io. The server takes no open range, so an open
// end becomes its present time, and an open start lies as far before the end as it allows.
class QueryClient {
 public:
  // `api` must outlive the object.
  QueryClient(kube::Api& api, Selection scope) : api_(api), scope_(std::move(scope)) {}

  absl::StatusOr<query::Reply> Samples();
  // `fold` is the kind of group that the server adds rows for.
  absl::StatusOr<query::Reply> Histories(TimeRange range, Duration step,
                                         std::optional<Entity::Kind> fold = {});
  absl::StatusOr<query::Reply> Events(TimeRange range);
  absl::StatusOr<query::Reply> Profiles(TimeRange range, Duration start_up);

  // Returns the JSON of the server's diagnosis: of the node, if nothing else is selected.
  absl::StatusOr<std::string> Findings(TimeRange range, Duration start_up);

  // Has only the head, with the extent.
  absl::StatusOr<query::Reply> Head();

  // Returns the cluster's time, as of the last reply and running on. Asks for it if there has been
  // no reply, and falls back on this machine's clock if that fails.
  WallTime Now();

  TimeRange Bounded(TimeRange range);

 private:
  absl::StatusOr<query::Reply> Ask(const char* topic, const std::string& parameters,
                                   Duration timeout);
  std::string PathFor(bool is_about_nodes, const char* topic) const;

  kube::Api& api_;
  Selection scope_;
  std::optional<Instant> last_reply_;  // The server's time, and when it came.
  bool has_asked_ = false;
};

}  // namespace cristat::remote
