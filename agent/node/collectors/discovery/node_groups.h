#pragma once

#include <optional>
#include <string>

#include "agent/node/collectors/discovery/subgroups.h"
#include "agent/node/collectors/host.h"
#include "agent/node/sampling/inventory_source.h"
#include "procfs/file_reader.h"

namespace cristat {

// The values of --kubelet-cgroups, --runtime-cgroups and --system-cgroups. If `kubelet` or
// `runtime` is empty, the cgroup of that process is used.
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
  NodeGroups(const Host& host, SystemCgroups named, std::string runtime_socket)
      : host_(host), named_(std::move(named)), runtime_socket_(std::move(runtime_socket)) {}

  void AddTo(Inventory& inventory, const Inventory& previous, KeyAllocator& keys) override;

  // True while a search for kubelet waits for the minimum interval between searches.
  bool HasPendingWork() const override { return changed_since_search_ && !kubelet_; }

 private:
  struct Daemon {
    uint64_t pid = 0;
    // Since boot. Detects a reused PID.
    uint64_t started_ns = 0;
    WallTime started_at;
    std::string cgroup;
  };

  std::optional<Daemon> ReadDaemon(uint64_t pid);
  bool StillRuns(std::optional<Daemon>& daemon);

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
