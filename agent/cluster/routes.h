#pragma once

#include <functional>
#include <vector>

#include "agent/cluster/health.h"
#include "agent/cluster/metrics/metrics_apis.h"
#include "agent/cluster/queries/queries.h"
#include "agent/cluster/reports/reports.h"

namespace cristat::cluster {

// The handler of the server's HTTPS port: answers the probes, and the requests that have passed
// authorisation. Any thread may call.
class Routes {
 public:
  Routes(std::vector<const MetricsApi*> apis, const Cluster& cluster, Queries& queries,
         Reports& reports, ServerHealth& health, std::function<OwnUsage()> own_usage)
      : apis_(std::move(apis)),
        cluster_(cluster),
        queries_(queries),
        reports_(reports),
        health_(health),
        own_usage_(std::move(own_usage)) {}

  net::Response Handle(const net::Request& request) const;

 private:
  net::Response AnswerPath(const std::string& path) const;
  net::Response AnswerResource(kube::Action action, const net::Request& request) const;

  const std::vector<const MetricsApi*> apis_;
  const Cluster& cluster_;
  Queries& queries_;
  Reports& reports_;
  ServerHealth& health_;
  const std::function<OwnUsage()> own_usage_;
};

}  // namespace cristat::cluster
