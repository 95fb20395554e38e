#include "agent/node/find_node.h"

#include <unistd.h>

#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "agent/base/blame_flag.h"
#include "procfs/file_reader.h"

namespace cristat {
namespace {

// Returns the absolute path without a last slash, which is "" for the root.
absl::StatusOr<std::string> Folder(absl::string_view flag, const std::string& path) {
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::canonical(path, error);
  if (error) return BlameFlag(flag, path, absl::InvalidArgumentError(error.message()));
  if (!std::filesystem::is_directory(folder, error)) {
    return BlameFlag(flag, path, absl::InvalidArgumentError("it is not a folder"));
  }
  return folder == "/" ? "" : folder.string();
}

// Names the node as kubelet does, with or without --hostname-override.
std::string NodeName(const std::string& given) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return absl::AsciiStrToLower(absl::StripAsciiWhitespace(given.empty() ? host.data() : given));
}

// Kubelet takes a cgroup's name with or without its first and last slash.
std::string CgroupPath(const std::string& name) {
  if (name.empty()) return "";
  const std::string path = (std::filesystem::path("/") / name).lexically_normal();
  return path == "/" ? path : std::string{absl::StripSuffix(path, "/")};
}

}  // namespace

absl::StatusOr<FoundNode> FindNode(const NodeOptions& options) {
  const auto cgroup_root = Folder("--cgroup-root", options.cgroup_root);
  const auto proc_root = Folder("--proc-root", options.proc_root);
  const auto host_root = Folder("--host-root", options.host_root);
  for (const auto* folder : {&cgroup_root, &proc_root, &host_root}) {
    if (!folder->ok()) return folder->status();
  }
  if (!procfs::Exists(*proc_root + "/meminfo") && !procfs::Exists(*proc_root + "/stat")) {
    return BlameFlag("--proc-root", options.proc_root,
                     absl::InvalidArgumentError("no proc filesystem is mounted there"));
  }
  if (!options.kubelet_root.empty() && options.kubelet_root.front() != '/') {
    return BlameFlag("--kubelet-root", options.kubelet_root,
                     absl::InvalidArgumentError("expected an absolute path"));
  }
  SystemCgroups system_cgroups = options.system_cgroups;
  for (std::string* name :
       {&system_cgroups.kubelet, &system_cgroups.runtime, &system_cgroups.system}) {
    *name = CgroupPath(*name);
  }
  const absl::StatusOr<cgroups::Layout> layout =
      cgroups::Layout::Discover(*cgroup_root, *proc_root);
  return FoundNode{.name = NodeName(options.name),
                   .host = {layout.value_or(cgroups::Layout()), *proc_root, *host_root,
                            std::string{absl::StripSuffix(options.kubelet_root, "/")}},
                   .layout_error = BlameFlag("--cgroup-root", options.cgroup_root, layout.status()),
                   .system_cgroups = system_cgroups};
}

}  // namespace cristat
