#pragma once

#include <string>
#include <utility>
#include <vector>

#include "agent/model/samples.h"

namespace cristat {

// Something that happened to a container, a pod or the node. Its texts are valid UTF-8, and
// docs/commands.md lists the kinds with their details.
struct Event {
  WallTime time;
  std::string kind;  // It is such as "oom-kill".
  bool is_warning = true;

  // These are empty as far as the event is about the whole pod or the whole node.
  std::string namespace_name;
  std::string pod;
  std::string pod_uid;
  std::string container;
  Labels pod_labels;

  std::string message;
  std::vector<std::pair<std::string, double>> figures;
  Labels details;
  std::vector<Process> processes;

  // This is the number of the block that first held it, which is 0 until it has been recorded.
  uint64_t sequence = 0;

  Workload workload;         // This is its pod's, as far as that is known.
  std::string display_name;  // Without a runtime, people know the cgroup by this, if it is set.
  std::string node;          // This is set among a cluster's events.

  // Returns "NAMESPACE/POD/CONTAINER", as far as it has those.
  std::string Path() const {
    if (!display_name.empty()) return display_name;
    const std::string path = namespace_name.empty() ? pod : namespace_name + "/" + pod;
    return container.empty() ? path : path + "/" + container;
  }
};

}  // namespace cristat
