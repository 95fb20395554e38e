#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "agent/model/pod_spec.h"

namespace cristat::kube {

// Watches the Pods of one node, on a thread of its own, until it is destroyed. While it cannot, it
// keeps what it knows and reports Problem::kPodSpecs.
class PodWatcher {
 public:
  // Both functions are called on that thread.
  struct Options {
    std::string kubeconfig;
    std::string node_name;
    std::function<void(PodUpdate)> publish;  // Gets all pods, after the first list and each change.
    std::function<bool()> expects_pods;      // Whether the node runs any pod that was scheduled.
  };

  explicit PodWatcher(Options options);
  ~PodWatcher();

  // Returns the JSON of /pods, or nothing before the first list. Any thread may call.
  std::optional<std::string> PodList() const;

 private:
  class Loop;
  const std::unique_ptr<Loop> loop_;
};

}  // namespace cristat::kube
