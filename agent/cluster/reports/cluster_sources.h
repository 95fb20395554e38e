#pragma once

#include <map>

#include "agent/cluster/reports/blocking.h"
#include "agent/history/why/sources.h"

namespace cristat::cluster {

// What a diagnosis reads of the cluster for one request. All arguments must outlive the object.
class ClusterSources final : public why::Sources {
 public:
  // `asked` is the user's own query, which has been authorised.
  ClusterSources(const QueryRequest& asked, const net::Request& http, const Cluster& cluster,
                 Queries& queries, const Patience& patience)
      : asked_(asked), http_(http), cluster_(cluster), queries_(queries), patience_(patience) {}

  absl::StatusOr<std::optional<Extent>> ReadEvents(
      const why::Scope& scope, TimeRange range,
      absl::FunctionRef<void(const Event&)> visit) override;
  absl::StatusOr<std::vector<Gap>> ReadSteps(const why::Scope& scope, TimeRange range,
                                             Duration step,
                                             absl::FunctionRef<bool(const Moment&)> visit) override;

  bool MaySee(const Entity& pod) override;
  bool MaySeeNodes() override { return MayList("nodehistories", ""); }
  bool MaySeeAllPods() { return MayList("podfindings", ""); }

  std::map<std::string, std::string> RevisionsOf(const std::string& namespace_name,
                                                 const Workload& workload) override {
    return cluster_.directory.RevisionsOf(namespace_name, workload);
  }
  bool is_cluster() const override { return true; }

 private:
  QueryRequest RequestFor(const why::Scope& scope, query::v1::Query::Topic topic,
                          TimeRange range) const;
  // For a whole node, the reply has the node's own rows or events too.
  absl::StatusOr<query::Reply> Ask(QueryRequest request, bool is_whole_node);
  bool MayList(const std::string& resource, const std::string& namespace_name);

  const QueryRequest& asked_;
  const net::Request& http_;
  const Cluster& cluster_;
  Queries& queries_;
  const Patience& patience_;
  std::map<std::pair<std::string, std::string>, bool> rights_;
};

}  // namespace cristat::cluster
