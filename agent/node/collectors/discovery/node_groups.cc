#include "agent/node/collectors/discovery/node_groups.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "agent/base/unix_socket.h"
#include "agent/node/collectors/discovery/kubelet.h"
#include "agent/node/collectors/discovery/linux_locator.h"
#include "cgroups/paths.h"
#include "procfs/process.h"
#include "procfs/system.h"

namespace cristat {
namespace {

// A search for kubelet reads a file of every process.
constexpr Duration kMinSearchInterval = 1s;
constexpr Duration kMaxSearchInterval = 1min;

bool IsPodsRoot(absl::string_view cgroup) {
  const absl::string_view name = cgroups::BaseName(cgroup);
  return name == "kubepods" || absl::EndsWith(name, "kubepods.slice");
}

// Kubelet's cgroupRoot may put it anywhere.
std::string FindPodsRoot(const Host& host, const Inventory& inventory) {
  for (const Pod& pod : inventory.pods) {
    if (!pod.sandbox->pod.live) continue;
    for (absl::string_view cgroup = pod.sandbox->pod.cgroup; cgroup.size() > 1;
         cgroup = cgroups::ParentOf(cgroup)) {
      if (IsPodsRoot(cgroup)) return std::string{cgroup};
    }
  }
  for (const char* default_root : {"/kubepods.slice", "/kubepods"}) {
    if (host.layout.Exists(default_root)) return default_root;
  }
  return "";
}

std::string QosCgroup(const std::string& pods_root, absl::string_view qos) {
  absl::string_view name = cgroups::BaseName(pods_root);
  return absl::ConsumeSuffix(&name, ".slice")
             ? absl::StrCat(pods_root, "/", name, "-", qos, ".slice")
             : absl::StrCat(pods_root, "/", qos);
}

}  // namespace

void NodeGroups::AddTo(Inventory& inventory, const Inventory& previous, KeyAllocator& keys) {
  absl::flat_hash_map<absl::string_view, const Group*> known_groups;
  for (const Group& group : previous.groups) known_groups[group.target.cgroup] = &group;
  absl::flat_hash_map<std::string, size_t> added;
  const auto add = [&](const std::string& cgroup) {
    const auto [index, is_new] = added.try_emplace(cgroup, inventory.groups.size());
    if (!is_new) return index->second;
    if (const auto known = known_groups.find(cgroup); known != known_groups.end()) {
      inventory.groups.push_back(*known->second);
    } else {
      Target target = keys.NewTarget(cgroup == "/" ? Role::kNode : Role::kSystem);
      target.cgroup = cgroup;
      if (cgroup == "/") target.pid = 1;
      inventory.groups.push_back({std::move(target), CreationTime(host_, cgroup)});
    }
    inventory.groups.back().target.live = !inventory.layout_unknown;
    return index->second;
  };
  const auto add_system = [&](const char* name, const std::string& named,
                              const std::optional<Daemon>& daemon) {
    const std::string& cgroup = named.empty() && daemon ? daemon->cgroup : named;
    if (!host_.layout.Exists(cgroup)) return;
    const size_t group = add(cgroup);
    inventory.system_containers.push_back(
        {name, group, daemon ? daemon->started_at : inventory.groups[group].created_at});
  };
  add("/");
  if (runtime_socket_.empty()) return;

  changed_since_search_ |= inventory.pods.size() != previous.pods.size();
  const Duration interval = changed_since_search_ ? kMinSearchInterval : kMaxSearchInterval;
  const bool was_running = kubelet_.has_value();
  if (!StillRuns(kubelet_) && (!last_search_ || MonoNow() - *last_search_ >= interval)) {
    const auto pid = FindNodeProcess(host_, reader_, {"kubelet"});
    kubelet_ = pid ? ReadDaemon(*pid) : std::nullopt;
    last_search_ = MonoNow();
    changed_since_search_ = false;
  }
  changed_since_search_ |= was_running && !kubelet_;
  if (!StillRuns(runtime_)) {
    const auto pid = ListenerOf(runtime_socket_);
    // PID 1 listens for a socket-activated runtime, and 0 is one in another PID namespace.
    runtime_ = pid > 1U ? ReadDaemon(*pid) : std::nullopt;
  }

  const std::string pods_root = FindPodsRoot(host_, inventory);
  add_system("kubelet", named_.kubelet, kubelet_);
  add_system("runtime", named_.runtime, runtime_);
  add_system("misc", named_.system, std::nullopt);
  add_system("pods", pods_root, std::nullopt);
  for (const char* qos : {"burstable", "besteffort"}) {
    const std::string cgroup = QosCgroup(pods_root, qos);
    if (!pods_root.empty() && host_.layout.Exists(cgroup)) add(cgroup);
  }
  std::vector<std::string> named = {named_.kubelet, named_.runtime, named_.system};
  std::erase_if(named, [](const std::string& cgroup) { return cgroup.size() <= 1; });
  for (const std::string& cgroup : subgroups_.Find(inventory, std::move(named))) add(cgroup);
}

std::optional<NodeGroups::Daemon> NodeGroups::ReadDaemon(uint64_t pid) {
  const std::string process = absl::StrCat(host_.proc_root, "/", pid);
  const auto cgroup = host_.layout.CgroupOfProcess(reader_.Read(process, "cgroup").value_or(""));
  // Any container can call its process "kubelet".
  if (!cgroup || !cgroups::ContainerIdIn(*cgroup).empty()) return std::nullopt;
  const auto stat = reader_.Parse(process, "stat", procfs::ParseProcessStat);
  if (!stat || !stat->started_ns || stat->state == 'Z') return std::nullopt;
  if (boot_time_ == kEpoch) {
    const auto kernel = reader_.Parse(host_.proc_root, "stat", procfs::ParseKernelStat);
    if (!kernel) return std::nullopt;
    boot_time_ = FromUnixSeconds(static_cast<int64_t>(kernel->boot_time_s.value_or(0)));
  }
  return Daemon{pid, *stat->started_ns, boot_time_ + Duration(*stat->started_ns), *cgroup};
}

bool NodeGroups::StillRuns(std::optional<Daemon>& daemon) {
  const uint64_t faults_before = reader_.fault_count();
  const std::optional<Daemon> now = daemon ? ReadDaemon(daemon->pid) : std::nullopt;
  // A file that could not be read does not say that the process has ended.
  if (reader_.fault_count() != faults_before) return true;
  if (now && now->started_ns == daemon->started_ns) {
    daemon->cgroup = now->cgroup;
  } else {
    daemon.reset();
  }
  return daemon.has_value();
}

}  // namespace cristat
