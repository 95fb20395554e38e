#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/node/collectors/host.h"
#include "agent/node/sampling/locator.h"
#include "procfs/file_reader.h"
#include "procfs/mounts.h"

namespace cristat {

// The Locator for Linux. Finds containers in the cgroup tree and in the node's mount table, which
// it reads only once.
class LinuxLocator : public Locator {
 public:
  explicit LinuxLocator(const Host& host) : host_(host) {}

  std::string Cgroup(const std::string& id, const VerboseInfo& info) override;
  std::string PodCgroup(const VerboseInfo& info, const std::string& pause_cgroup) const override;
  std::string PodCgroupAbove(const std::string& container_cgroup,
                             const std::string& pod_uid) const override;
  WallTime CgroupCreationTime(const std::string& cgroup) const override;
  std::string WritableLayer(const std::string& id, const VerboseInfo& info,
                            const std::string& layer_filesystem) override;
  bool HasPodDirectory(const std::string& kubelet_root, const std::string& pod_uid) const override;
  std::optional<Faults> TakeResourceFaults() override;

 private:
  std::string TopCgroup(const std::string& id, const VerboseInfo& info);

  const Host& host_;
  procfs::FileReader reader_;
  std::optional<std::vector<procfs::Mount>> node_mounts_;
};

// Returns when the cgroup's files were first looked at. The kernel keeps nothing nearer to the
// time of its creation.
WallTime CreationTime(const Host& host, const std::string& cgroup);

}  // namespace cristat
