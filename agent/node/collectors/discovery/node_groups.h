#pragma once

#include <optional>
#include <string>

#include "agent/node/collectors/discovery/subgroups.h"
#include "agent/node/collectors/host.h"
#include "agent/node/sampling/inventory_source.h"
#include "procfs/file_reader.h"

namespace cristat {

// These are named like kubelet's flags. An empty one is looked for, except `system`.
struct SystemCgroups {
  std::string kubelet;
  std::string runtime;
  std::string system;
};

// Finds the node's own cgroups: the root, those of all pods and of each QoS class, those of
// kubelet and the runtime, and any that others have made inside pods.
class NodeGroups : public GroupSource {
 public:
  // Without `runtime_socket` there is only the root.
  NodeGroups(const Host& host, SystemCgroups named, std::string runtime_socket);

  void AddTo(Inventory& inventory, const Inventory& previous, KeyMaker& keys) override;

  // A search for kubelet is put off if the last one has only just been made.
  bool HasPendingWork() const override { return changed_since_search_ && !kubelet_; }

 private:
  struct Daemon {
    uint64_t pid = 0;
    // This time since boot tells it from a later process with the same PID.
    uint64_t started_ns = 0;
    WallTime started_at;
    std::string cgroup;
  };

  std::optional<Daemon> Examine(uint64_t pid);
  bool StillRuns(std::optional<Daemon>& daemon);
  std::optional<Daemon> FindKubelet();
  std::optional<Daemon> FindRuntime();

  const Host& host_;
  SystemCgroups named_;
  std::string runtime_socket_;
  procfs::FileReader reader_;
  Subgroups subgroups_{host_};
  WallTime boot_time_;
  std::optional<Daemon> kubelet_;
  std::optional<Daemon> runtime_;
  std::optional<MonoTime> last_search_;
  bool changed_since_search_ = false;
};

}  // namespace cristat
