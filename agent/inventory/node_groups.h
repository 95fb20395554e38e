#pragma once

#include <optional>
#include <string>

#include "agent/inventory/source.h"
#include "agent/inventory/subgroups.h"
#include "agent/model/host.h"
#include "procfs/file_reader.h"

namespace cristat {

// Named like kubelet's flags. An empty one is looked for, except `system`.
struct SystemCgroups {
  std::string kubelet;
  std::string runtime;
  std::string system;
};

// Finds the node's own cgroups: the root, those of all pods and of each QoS class, those of
// kubelet and the runtime, and any that others have made inside pods.
class NodeGroups {
 public:
  // Without `runtime_socket` there is only the root.
  NodeGroups(const Host& host, SystemCgroups named, std::string runtime_socket);

  // Fills `groups` and `system_containers`.
  void AddTo(Inventory& inventory, const Inventory& previous, KeyMaker& keys);

  // Whether a search for kubelet was put off, because the last had only just been made.
  bool OwesSearch() const { return changed_since_search_ && !kubelet_; }

 private:
  struct Daemon {
    uint64_t pid = 0;
    uint64_t started_ns = 0;  // since boot; tells it from a later process of that number
    UnixNanos started_at = 0;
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
  UnixNanos boot_time_ = 0;
  std::optional<Daemon> kubelet_;
  std::optional<Daemon> runtime_;
  std::optional<MonoTime> last_search_;
  bool changed_since_search_ = false;
};

}  // namespace cristat
