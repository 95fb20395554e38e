#include "agent/cli/node.h"

#include <unistd.h>

#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "procfs/file_reader.h"

namespace cristat {
namespace {

// Absolute and without a last slash, so "" for the root.
absl::StatusOr<std::string> Folder(absl::string_view flag, const std::string& path) {
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::canonical(path, error);
  if (error) return Blame(flag, path, absl::InvalidArgumentError(error.message()));
  if (!std::filesystem::is_directory(folder, error)) {
    return Blame(flag, path, absl::InvalidArgumentError("it is not a folder"));
  }
  return folder == "/" ? "" : folder.string();
}

// As kubelet names the node by default.
std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return absl::AsciiStrToLower(name.data());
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
    return Blame("--proc-root", options.proc_root,
                 absl::InvalidArgumentError("no proc filesystem is mounted there"));
  }
  for (const auto& [flag, path] : {std::pair{"--kubelet-root", options.kubelet_root},
                                   {"--kubelet-cgroups", options.system_cgroups.kubelet},
                                   {"--runtime-cgroups", options.system_cgroups.runtime},
                                   {"--system-cgroups", options.system_cgroups.system}}) {
    if (!path.empty() && path.front() != '/') {
      return Blame(flag, path, absl::InvalidArgumentError("expected an absolute path"));
    }
  }
  const absl::StatusOr<cgroups::Layout> layout =
      cgroups::Layout::Discover(*cgroup_root, *proc_root);
  return FoundNode{.name = options.name.empty() ? HostName() : options.name,
                   .host = {layout.value_or(cgroups::Layout()), *proc_root, *host_root,
                            std::string{absl::StripSuffix(options.kubelet_root, "/")}},
                   .layout_error = Blame("--cgroup-root", options.cgroup_root, layout.status()),
                   .system_cgroups = options.system_cgroups};
}

absl::Status Blame(absl::string_view flag, absl::string_view value, const absl::Status& status) {
  return {status.code(), absl::StrCat(flag, " ", value, ": ", status.message())};
}

}  // namespace cristat
