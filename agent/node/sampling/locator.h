#pragma once

#include <optional>
#include <string>

#include "agent/base/faults.h"
#include "agent/model/reported.h"

namespace cristat {

// Finds on the node what the runtime has described. Each result is empty if it is not found. A
// locator may cache what it reads, so make a new one for each inventory.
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

  // Returns the faults if any search so far has failed for a reason that may pass, such as a lack
  // of file descriptors. An empty result is then no answer.
  virtual std::optional<Faults> TakeShortage() = 0;
};

}  // namespace cristat
