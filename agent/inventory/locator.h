#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/base/clock.h"
#include "agent/model/host.h"
#include "agent/runtime/verbose_info.h"
#include "procfs/file_reader.h"
#include "procfs/mounts.h"

namespace cristat {

// Finds on the node what the runtime has described. Each result is empty if it is not found.
// It reads the mount table once, so make a new one for each round of containers.
class Locator {
 public:
  explicit Locator(const Host& host) : host_(host) {}

  // Of a container, or of a sandbox's pause container.
  std::string Cgroup(const std::string& id, const runtime::VerboseInfo& info);

  std::string PodCgroup(const runtime::VerboseInfo& info, const std::string& pause_cgroup) const;

  // The upper folder of the container's overlay, as the node names it.
  std::string WritableLayer(const std::string& id, const runtime::VerboseInfo& info,
                            const std::string& layer_filesystem);

  // Whether any search so far has failed for a reason that may pass. Its result is then no answer.
  bool ran_short() const { return reader_.ran_short(); }
  procfs::Faults TakeFaults() { return reader_.TakeFaults(); }

 private:
  std::string TopCgroup(const std::string& id, const runtime::VerboseInfo& info);

  const Host& host_;
  procfs::FileReader reader_;
  std::optional<std::vector<procfs::Mount>> node_mounts_;
};

// When the cgroup's files were first looked at, which is the nearest that the kernel keeps.
UnixNanos CreationTime(const Host& host, const std::string& cgroup);

}  // namespace cristat
