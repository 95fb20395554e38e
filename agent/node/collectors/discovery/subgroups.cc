#include "agent/node/collectors/discovery/subgroups.h"

#include <deque>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "agent/base/problems.h"
#include "cgroups/paths.h"
#include "procfs/file_reader.h"

namespace cristat {
namespace {

constexpr Duration kSearchInterval = 5s;
constexpr Duration kMaxRescanInterval = 5min;
// The pause is this many times a search's CPU time, which caps the searches at half a millicore.
constexpr int kSearchPauseFactor = 2000;
// A subgroup costs as much to sample as a container, and a pod can make any number.
constexpr size_t kMaxSubgroupsPerPod = 64;
constexpr size_t kMaxSubgroupsPerNode = 512;

// Tells the cgroups that already have series as a container from the others.
class Containers {
 public:
  explicit Containers(const Inventory& inventory) {
    for (const Pod& pod : inventory.pods) {
      ids_.insert(pod.sandbox->id);
      for (const auto& container : pod.containers) ids_.insert(container->id);
    }
  }

  bool Include(absl::string_view cgroup) const {
    const absl::string_view name = cgroups::BaseName(WithoutCrunChild(cgroup));
    return ids_.contains(name) || (!IsConmon(name) && ids_.contains(cgroups::ContainerIdIn(name)));
  }

 private:
  static bool IsConmon(absl::string_view name) { return name.find("conmon") != name.npos; }

  absl::flat_hash_set<absl::string_view> ids_;
};

// Adds the cgroups below `parent`, the shallowest first. Returns false if there are too many.
bool AddBelow(procfs::FileReader& reader, const std::string& mount_point, const std::string& parent,
              const Containers& containers, std::set<std::string>& found) {
  for (std::deque<std::string> unvisited = {parent}; !unvisited.empty(); unvisited.pop_front()) {
    const std::string& cgroup = unvisited.front();
    if (!procfs::HasSubdirectories(mount_point + cgroup)) continue;
    for (const std::string& name : reader.Subdirectories(mount_point + cgroup)) {
      if (name.ends_with(".mount")) continue;  // Kubelet leaves out systemd's units for mounts.
      const std::string& child = unvisited.emplace_back(absl::StrCat(cgroup, "/", name));
      if (containers.Include(child) || found.contains(child)) continue;
      if (found.size() == kMaxSubgroupsPerPod) return false;
      found.insert(child);
    }
  }
  return true;
}

}  // namespace

// A search looks at every container in several hierarchies, so it waits until the kernel's count of
// cgroups has changed, which takes one read. That misses only a cgroup made as another is removed.
bool Subgroups::IsSearchDue(const Inventory& inventory) {
  if (searched_at_ && MonoNow() - *searched_at_ < pause_) return false;
  procfs::FileReader reader;
  const cgroups::Folder root = host_.layout.Locate(host_.layout.primary(), "/");
  const auto counts =
      root.v1() ? reader.Read(host_.proc_root, "cgroups") : reader.Read(root.path, "cgroup.stat");
  if (!counts) return true;
  const std::string node_counts = absl::StrCat(inventory.pods.size(), " ", *counts);
  const bool has_changed = std::exchange(node_counts_, node_counts) != node_counts;
  return has_changed || MonoNow() - *searched_at_ >= kMaxRescanInterval;
}

std::vector<std::string> Subgroups::Find(const Inventory& inventory,
                                         std::vector<std::string> parents) {
  const Containers containers(inventory);
  if (IsSearchDue(inventory)) {
    const Duration cpu_before = ThreadCpuTime();
    for (const Pod& pod : inventory.pods) {
      if (pod.sandbox->pod.IsReadable()) parents.push_back(pod.sandbox->pod.cgroup);
    }
    // On v1 a cgroup may have been made in one hierarchy only.
    using cgroups::Controller;
    const std::set<std::string> mount_points = host_.layout.MountPointsOf(
        {Controller::kCpuacct, Controller::kCpu, Controller::kMemory, Controller::kPids});
    procfs::FileReader reader;
    std::set<std::string> found;
    std::string crowded;
    for (const std::string& parent : parents) {
      std::set<std::string> below;
      for (const std::string& mount_point : mount_points) {
        if (!AddBelow(reader, mount_point, parent, containers, below)) crowded = parent;
      }
      if (found.size() + below.size() <= kMaxSubgroupsPerNode) {
        found.merge(below);
      } else {
        crowded = parent;
      }
    }
    if (reader.hit_resource_limit()) {
      node_counts_.clear();
    } else {
      found_ = std::move(found);
    }
    searched_at_ = MonoNow();
    pause_ = std::max(kSearchInterval, (ThreadCpuTime() - cpu_before) * kSearchPauseFactor);
    UpdateProblem(
        Problem::kSubgroups,
        crowded.empty()
            ? ""
            : absl::StrCat("some cgroups in ", crowded, " have no series: a pod gets ",
                           kMaxSubgroupsPerPod, " of them, and the node ", kMaxSubgroupsPerNode));
  }
  // The search may have met a container that the runtime had not yet listed.
  std::erase_if(found_, [&](const std::string& cgroup) { return containers.Include(cgroup); });
  return {found_.begin(), found_.end()};
}

}  // namespace cristat
