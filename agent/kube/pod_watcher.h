#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "agent/model/pod_spec.h"

namespace cristat::kube {

// Follows the Pods of one node, on a thread of its own, until it is destroyed. While it cannot, it
// keeps what it knows and reports a problem.
class PodWatcher {
 public:
  // `publish` is called on that thread, after the first list and whenever a spec has changed.
  PodWatcher(std::string kubeconfig, std::string node_name, std::function<void(PodSpecs)> publish);
  ~PodWatcher();

  // Returns the JSON of /pods, or nothing before the first list. Any thread may call.
  std::optional<std::string> PodList() const;

 private:
  class Loop;
  const std::unique_ptr<Loop> loop_;
};

}  // namespace cristat::kube
