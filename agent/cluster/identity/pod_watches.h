#pragma once

#include <map>
#include <optional>
#include <string>

#include "agent/cluster/cluster.h"
#include "agent/cluster/scheduler/placements.h"
#include "agent/kube/watch.h"

namespace cristat::cluster {

// Watches the pods, with their namespaces, controllers and Events, for the Directory. The running
// pods also go to the Cluster, which needs none of the other watches. Only the thread that runs
// `io` may call.
class PodWatches {
 public:
  // `placements` may be null.
  PodWatches(boost::asio::io_context& io, kube::ApiClient& api, Cluster& cluster,
             Placements* placements);

  const kube::Watch& pods() const { return pods_; }

  // Returns whether the watch of each resource works.
  std::map<std::string, bool> States() const;

 private:
  void Tick();

  boost::asio::io_context& io_;
  kube::ApiClient& api_;
  Cluster& cluster_;
  Directory& directory_;
  kube::Watch pods_;
  kube::Watch namespaces_;
  kube::Watch replica_sets_;
  kube::Watch jobs_;
  kube::Watch stateful_sets_;
  kube::Watch daemon_sets_;
  std::optional<kube::Watch> events_;  // Begins once the pods that they are about are known.
  uint64_t ticks_ = 0;
};

}  // namespace cristat::cluster
