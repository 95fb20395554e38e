#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/commands/remote/api.h"
#include "agent/history/recording.h"
#include "proto/query.pb.h"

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

struct NodeAnswer {
  std::string node;
  query::v1::Answer answer;
};

// The server's reply to one query.
struct Answers {
  std::vector<NodeAnswer> nodes;  // A node may have two, one for its pods and one for itself.
  MissingNodes missing_nodes;
  bool may_be_more = false;  // A missing node is one that could have a recording.
  std::optional<Extent> recorded;
};

// The server takes no open range. An open end becomes now, and an open start lies as far before the
// end as the server allows.
TimeRange Bounded(TimeRange range);

// Sends one query to the server's API group cristat.io, and unpacks each node's answer.
class QueryClient {
 public:
  // `api` must outlive the object.
  QueryClient(Api& api, Selection scope) : api_(api), scope_(std::move(scope)) {}

  absl::StatusOr<Answers> Samples();
  absl::StatusOr<Answers> Histories(TimeRange range, Duration step);
  absl::StatusOr<Answers> Events(TimeRange range);
  absl::StatusOr<Answers> Profiles(TimeRange range, Duration start_up);

 private:
  absl::StatusOr<Answers> Ask(const char* topic, const std::string& parameters, Duration timeout);
  std::string PathFor(bool is_about_nodes, const char* topic) const;

  Api& api_;
  Selection scope_;
};

}  // namespace cristat::remote
