#include "agent/node/collectors/discovery/cgroup_inventory.h"

#include <openssl/sha.h>

#include <array>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "agent/base/text.h"
#include "agent/node/collectors/discovery/cgroup_names.h"
#include "agent/node/collectors/discovery/linux_locator.h"
#include "procfs/file_reader.h"

namespace cristat {
namespace {

// Returns an ID that is shaped like a runtime's, and is the same after a restart.
std::string IdOf(absl::string_view kind, absl::string_view cgroup) {
  const std::string text = absl::StrCat(kind, ":", cgroup);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

// Adds each cgroup that has processes to `populated`, with the PID of one of them.
void AddPopulated(procfs::FileReader& reader, const std::string& mount_point,
                  std::map<std::string, uint64_t>& populated) {
  for (std::vector<std::string> unvisited = {""}; !unvisited.empty();) {
    const std::string cgroup = std::move(unvisited.back());
    unvisited.pop_back();
    const std::string folder = mount_point + cgroup;
    if (absl::string_view pids = reader.Read(folder, "cgroup.procs").value_or(""); !pids.empty()) {
      populated.emplace(cgroup.empty() ? "/" : cgroup, procfs::TakeCount(pids).value_or(0));
    }
    for (const std::string& child : reader.Subdirectories(folder)) {
      unvisited.push_back(absl::StrCat(cgroup, "/", child));
    }
  }
}

Pod NewPod(const Host& host, const std::string& cgroup, const CgroupName& name,
           KeyAllocator& keys) {
  const Identity identity{.name = ValidUtf8(cgroup), .created_at = CreationTime(host, cgroup)};

  Container container{identity, keys.NewTarget(Role::kContainer), Container::State::kRunning};
  container.id = IdOf("container", cgroup);
  container.described = container.target.live = true;
  container.target.cgroup = cgroup;
  container.image = name.image;

  // With no cgroup of its own, the pod has its container's values.
  Sandbox sandbox{identity, keys.NewTarget(Role::kPod), keys.NewTarget(Role::kPause)};
  sandbox.id = IdOf("pod", cgroup);
  sandbox.uid = sandbox.id.substr(0, 32);
  sandbox.namespace_name = "cgroups";
  sandbox.workload = name.workload;
  sandbox.display_name = name.display_name;
  sandbox.described = sandbox.pod.live = true;
  return {std::make_shared<Sandbox>(std::move(sandbox)),
          {std::make_shared<Container>(std::move(container))}};
}

}  // namespace

absl::StatusOr<Inventory> CgroupPods::Load(const Inventory& previous, KeyAllocator& keys) {
  // On v1 a process may be in one cgroup for CPU and in another for memory.
  procfs::FileReader reader;
  std::map<std::string, uint64_t> populated;
  for (const std::string& mount_point :
       host_.layout.MountPointsOf({host_.layout.primary(), cgroups::Controller::kMemory})) {
    AddPopulated(reader, mount_point, populated);
  }
  // A permission error is permanent, but a lack of descriptors would make pods come and go.
  if (reader.hit_resource_limit()) return absl::UnavailableError(reader.TakeFaults().first);

  absl::flat_hash_map<absl::string_view, const Pod*> known;
  for (const Pod& pod : previous.pods) known[pod.containers.front()->target.cgroup] = &pod;
  Inventory inventory;
  for (const auto& [cgroup, pid] : populated) {
    const auto found = known.find(cgroup);
    inventory.pods.push_back(
        found != known.end() ? *found->second
                             : NewPod(host_, cgroup, NameCgroup(reader, host_, cgroup, pid), keys));
  }
  return inventory;
}

}  // namespace cristat
