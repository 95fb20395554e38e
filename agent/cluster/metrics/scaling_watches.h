#pragma once

#include <map>
#include <string>

#include "agent/cluster/cluster.h"
#include "agent/kube/watch.h"

namespace cristat::cluster {

// Keeps Cluster::autoscalers and Cluster::services up to date. Only the thread that runs `io` may
// call.
class ScalingWatches {
 public:
  ScalingWatches(boost::asio::io_context& io, kube::ApiClient& api, Cluster& cluster);

  // Call it each second. Returns whether the watch of each resource works.
  std::map<std::string, bool> Update();

  // Returns whether each has listed its objects, or has failed to.
  bool has_tried() const;

 private:
  Cluster& cluster_;
  kube::Watch autoscalers_;
  kube::Watch services_;
};

}  // namespace cristat::cluster
