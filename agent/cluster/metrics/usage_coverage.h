#pragma once

#include <boost/asio/io_context.hpp>
#include <string>
#include <vector>

#include "agent/cluster/cluster.h"
#include "agent/cluster/health.h"
#include "agent/cluster/identity/pod_watches.h"
#include "agent/cluster/metrics/scaling_watches.h"
#include "agent/cluster/metrics/scraper.h"
#include "agent/kube/watch.h"

namespace cristat::cluster {

// Keeps the cluster's nodes and pods up to date, has each node without an agent scraped, and says
// when the server is ready. All of it happens on the thread that runs `io`.
class UsageCoverage {
 public:
  // Each adds to what is watched.
  struct Needs {
    bool scaling_objects = false;
    Placements* placements = nullptr;
  };

  UsageCoverage(boost::asio::io_context& io, kube::ApiClient& api, kube::ApiClient kubelets,
                std::vector<std::string> address_types, Duration window, Cluster& cluster,
                ServerHealth& health, Needs needs);

 private:
  void Tick();
  // Adds the node to the counts, and has it scraped if it needs that. Returns whether readiness
  // should wait for it.
  bool Count(const std::shared_ptr<Node>& node, MonoTime now, NodeCounts& node_counts);
  bool MayBeReady(size_t awaited_nodes, const NodeCounts& node_counts, MonoTime now) const;

  boost::asio::io_context& io_;
  const std::vector<std::string> address_types_;
  const Duration window_;
  Cluster& cluster_;
  ServerHealth& health_;
  Scraper scraper_;
  kube::Watch nodes_;
  PodWatches watches_;
  std::optional<ScalingWatches> scaling_;
  MonoTime started_at_;
  uint64_t ticks_ = 0;
};

}  // namespace cristat::cluster
