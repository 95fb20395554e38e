#include "agent/node/collectors/prerequisites.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/node/collectors/disk/volume_folders.h"
#include "cgroups/pressure.h"
#include "procfs/file_reader.h"
#include "procfs/process_scan.h"

namespace cristat {
namespace {

using absl::StrCat;
using cgroups::Controller;
using enum Finding::Verdict;

// Kubelet's podLogsDir has a directory for each pod, and that one for each container.
std::string LogFolder(const Inventory& inventory) {
  for (const Pod& pod : inventory.pods) {
    for (const Container* container : pod.running) {
      const std::filesystem::path log = container->log_path;
      if (log.is_absolute()) return log.parent_path().parent_path().parent_path();
    }
  }
  return "/var/log/pods";
}

}  // namespace

Finding CheckCgroups(const cgroups::Layout& layout, const absl::Status& layout_error) {
  if (!layout_error.ok()) {
    return {kFailure, std::string{layout_error.message()},
            "Mount the node's /sys/fs/cgroup, and name that folder with --cgroup-root."};
  }
  std::vector<absl::string_view> missing = layout.MissingControllers();
  std::erase(missing, "pressure");
  if (missing.empty()) return {kOk, StrCat(layout.Mode(), ", with every controller")};
  const std::string seen = StrCat(layout.Mode(), ", without ", absl::StrJoin(missing, ", "));
  if (missing == std::vector<absl::string_view>{"hugetlb"}) return {kOk, seen};
  const bool has_essentials = layout.Find(Controller::kCpuacct) && layout.Find(Controller::kCpu) &&
                              layout.Find(Controller::kMemory);
  return {has_essentials ? kWarning : kFailure, seen,
          "Take cgroup_disable= off the kernel's command line, or add cgroup_enable=NAME, and "
          "reboot. In a container, have the parent cgroup hand the controller down."};
}

Finding CheckPressure(const Host& host) {
  procfs::FileReader reader;
  if (cgroups::PressureReader(host.layout, "/").Read(reader)) return {kOk, "for every cgroup"};
  if (!reader.Read(host.proc_root, "pressure/cpu")) {
    return {kWarning, "the kernel gives no PSI, so there are no pressure figures",
            "Use a kernel with CONFIG_PSI, boot it with psi=1, and use cgroup v2."};
  }
  // The root cgroup has had pressure files only since Linux 5.2.
  if (host.layout.Find(Controller::kPressure)) return {kOk, "for every cgroup"};
  return {kWarning, "only for the whole node, because cgroup v1 has none",
          "Boot with systemd.unified_cgroup_hierarchy=1."};
}

Finding CheckPermissions(const Host& host, const Inventory& inventory) {
  std::vector<std::string> denied, missing;
  for (const std::string& folder :
       {host.proc_root + "/1/fd", host.LocalPath(KubeletRoot(host, inventory) + "/pods"),
        host.LocalPath(LogFolder(inventory)),
        host.LocalPath(inventory.layer_filesystem.empty() ? "/" : inventory.layer_filesystem)}) {
    if (procfs::ListDirectory(folder, [](int, procfs::DirectoryEntry) {})) continue;
    (errno == EACCES || errno == EPERM ? denied : missing).push_back(folder);
  }
  if (!denied.empty()) {
    return {kFailure, StrCat("may not read ", absl::StrJoin(denied, ", ")),
            "Run it as root. In a container, add the capability DAC_READ_SEARCH."};
  }
  if (!missing.empty() && !inventory.pods.empty()) {
    return {kWarning,
            StrCat("disk figures are missing, for lack of ", absl::StrJoin(missing, ", ")),
            "Give --host-root the node's /, and --kubelet-root kubelet's --root-dir."};
  }
  const auto hides_its_files = [&](const Container* container) {
    if (container->target.pid == 0) return false;
    procfs::FileReader reader;
    procfs::ProcessScan scan(host.proc_root, {container->target.pid});
    while (!scan.Advance(reader)) continue;
    return !scan.files();
  };
  if (std::ranges::any_of(inventory.pods, [&](const Pod& pod) {
        return std::ranges::any_of(pod.running, hides_its_files);
      })) {
    return {kWarning, "may not count every container's open files and sockets",
            "Add the capability SYS_PTRACE, or do without those two series."};
  }
  return {kOk, "may read the node's processes and files"};
}

}  // namespace cristat
