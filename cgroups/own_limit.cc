#include "cgroups/own_limit.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "cgroups/paths.h"
#include "procfs/mounts.h"
#include "procfs/process.h"

namespace cristat::cgroups {

std::optional<uint64_t> OwnMemoryLimit() {
  procfs::FileReader reader;
  const std::string memberships(reader.Read("/proc/self", "cgroup").value_or(""));
  uint64_t lowest = procfs::kUnlimited;
  // A container may see the node's hierarchy as well as its own part, so every mount is tried.
  for (const procfs::Mount& mount :
       procfs::ParseMounts(reader.Read("/proc/self", "mountinfo").value_or(""))) {
    const bool is_v1 = mount.type == "cgroup" && mount.Option("memory");
    if (!is_v1 && mount.type != "cgroup2") continue;
    const auto own = procfs::ParseProcessCgroup(memberships, is_v1 ? "memory" : "");
    if (!own || !procfs::IsWithin(*own, mount.root)) continue;
    const std::string folder =
        absl::StrCat(mount.mount_point, own->substr(absl::StripSuffix(mount.root, "/").size()));
    for (absl::string_view at = folder; at.size() > 1 && procfs::IsWithin(at, mount.mount_point);
         at = ParentOf(at)) {
      const procfs::Count limit =
          reader.Parse(at, is_v1 ? "memory.limit_in_bytes" : "memory.max", procfs::ParseLimit);
      lowest = std::min(lowest, limit.value_or(lowest));
    }
  }
  return lowest == procfs::kUnlimited ? std::nullopt : std::optional(lowest);
}

}  // namespace cristat::cgroups
