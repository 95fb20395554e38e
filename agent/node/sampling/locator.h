#pragma once

#include <optional>
#include <string>

#include "agent/base/faults.h"
#include "agent/model/reported.h"

namespace cristat {

// Finds a pod's or container's cgroup and files on the node, from the runtime's description of it.
// A result is empty if nothing is found. May cache what it reads, so make a new one for each
// inventory.
class Locator {
 public:
  virtual ~Locator() = default;

  // Finds the cgroup of a container, or of a sandbox's pause container.
  virtual std::string Cgroup(const std::string& id, const VerboseInfo& info) = 0;

  virtual std::string PodCgroup(const VerboseInfo& info, const std::string& pause_cgroup) const = 0;

  // Finds a pod's cgroup from that of one of its containers.
  virtual std::string PodCgroupAbove(const std::string& container_cgroup,
                                     const std::string& pod_uid) const = 0;

  // Returns 0 if the time is unknown.
  virtual WallTime CgroupCreationTime(const std::string& cgroup) const = 0;

  // Finds the directory that takes the container's writes, as the node names it.
  virtual std::string WritableLayer(const std::string& id, const VerboseInfo& info,
                                    const std::string& layer_filesystem) = 0;

  // Returns whether kubelet keeps the pod's files under `kubelet_root`. An empty root stands for
  // the one that the flags name.
  virtual bool HasPodDirectory(const std::string& kubelet_root,
                               const std::string& pod_uid) const = 0;

  // Returns the faults if any search so far has failed for lack of descriptors or memory. An empty
  // result then means "unknown", not "absent".
  virtual std::optional<Faults> TakeResourceFaults() = 0;
};

}  // namespace cristat
