#include "cgroups/layout.h"

#include <libcgroup.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "procfs/mounts.h"
#include "procfs/process.h"

namespace cristat::cgroups {
namespace {

struct Names {
  absl::string_view v1;  // Empty if v1 has no such controller.
  absl::string_view v2;  // Empty if v2 has the files without a controller.
};

// Indexed by Controller.
constexpr std::array<Names, kControllerCount> kNames = {{{"cpuacct", ""},
                                                         {"cpu", "cpu"},
                                                         {"memory", "memory"},
                                                         {"blkio", "io"},
                                                         {"pids", "pids"},
                                                         {"hugetlb", "hugetlb"},
                                                         {"", ""}}};

bool IsV2(const std::string& folder) { return procfs::Exists(folder + "/cgroup.controllers"); }

}  // namespace

absl::StatusOr<Layout> Layout::Discover(const std::string& cgroup_root,
                                        const std::string& proc_root) {
  Layout layout;
  if (cgroup_root == kDefaultRoot) layout.AddFromLibcgroup();
  layout.AddFromMountTable(cgroup_root, proc_root);
  layout.AddFromFolders(cgroup_root);
  const std::optional<Hierarchy>& primary = layout.Find(layout.primary());
  if (!primary) return absl::NotFoundError("no cgroup hierarchy is mounted there");

  procfs::FileReader reader;
  const auto init = reader.Read(proc_root, "1/cgroup");
  if (init && absl::StrContains(*init, ":/..") && primary->root == "/" &&
      cgroup_root == kDefaultRoot) {
    return absl::FailedPreconditionError(
        "it shows only this process's cgroup namespace: mount the host's cgroups and name them");
  }
  return layout;
}

// `v1_controllers` is a list with commas, in which other words are ignored. v2 names its own.
void Layout::Add(const std::string& mount_point, absl::string_view v1_controllers) {
  if (IsV2(mount_point)) return AddV2(mount_point);
  for (absl::string_view controller : absl::StrSplit(v1_controllers, ',', absl::SkipEmpty())) {
    for (size_t i = 0; i < kControllerCount; ++i) {
      const bool taken = hierarchies_[i] && hierarchies_[i]->version == Version::kV1;
      if (!taken && kNames[i].v1 == controller) hierarchies_[i] = {Version::kV1, mount_point};
    }
  }
}

void Layout::AddV2(const std::string& mount_point) {
  procfs::FileReader reader;
  const std::vector<absl::string_view> available = absl::StrSplit(
      reader.Read(mount_point, "cgroup.controllers").value_or(""), absl::ByAnyChar(" \n"));
  for (size_t i = 0; i < kControllerCount; ++i) {
    const absl::string_view needed = kNames[i].v2;
    if (!hierarchies_[i] && (needed.empty() || std::ranges::count(available, needed) > 0)) {
      hierarchies_[i] = {Version::kV2, mount_point};
    }
  }
}

// libcgroup is used for nothing else: sampling through it measured 80 times slower than pread.
void Layout::AddFromLibcgroup() {
  if (cgroup_init() != 0) return;
  void* iterator = nullptr;
  cgroup_mount_point found{};
  for (int error = cgroup_get_controller_begin(&iterator, &found); error == 0;
       error = cgroup_get_controller_next(&iterator, &found)) {
    const std::string path = found.path;
    if (!procfs::IsWithin(path, kDefaultRoot)) continue;
    // A later mount may hide the one that libcgroup has found.
    if (IsV2(path) || procfs::Exists(path + "/cgroup.procs")) Add(path, found.name);
  }
  cgroup_get_controller_end(&iterator);
}

// libcgroup sees neither a host mounted elsewhere, nor a v2 mount without controllers, nor which
// part of a hierarchy is mounted.
void Layout::AddFromMountTable(const std::string& cgroup_root, const std::string& proc_root) {
  procfs::FileReader reader;
  std::vector<procfs::Mount> mounts =
      procfs::ParseMounts(reader.Read(proc_root, "self/mountinfo").value_or(""));
  std::erase_if(mounts, [&](const procfs::Mount& mount) {
    return !absl::StartsWith(mount.type, "cgroup") ||
           !procfs::IsWithin(mount.mount_point, cgroup_root) || !procfs::Exists(mount.mount_point);
  });
  for (const procfs::Mount& mount : mounts) {
    Add(mount.mount_point, mount.super_options);
    for (auto& hierarchy : hierarchies_) {
      if (hierarchy && hierarchy->mount_point == mount.mount_point) hierarchy->root = mount.root;
    }
  }
}

// For a tree that the mount table does not show at `cgroup_root`: one behind a symlink, or a copy.
void Layout::AddFromFolders(const std::string& cgroup_root) {
  if (IsV2(cgroup_root)) return AddV2(cgroup_root);
  if (Find(primary())) return;
  for (const std::string& name : procfs::FileReader().Subdirectories(cgroup_root)) {
    Add(absl::StrCat(cgroup_root, "/", name), name);
  }
}

Folder Layout::Locate(Controller controller, absl::string_view cgroup) const {
  const std::optional<Hierarchy>& hierarchy = Find(controller);
  if (!hierarchy) return {};
  Folder folder{.version = hierarchy->version};
  folder.path = absl::StrCat(hierarchy->mount_point, absl::StripSuffix(cgroup, "/"));
  return folder;
}

Controller Layout::primary() const {
  // A runtime on a hybrid machine need not use the v2 hierarchy at all.
  for (const Version version : {Version::kV1, Version::kV2}) {
    for (const Controller controller : {Controller::kCpuacct, Controller::kMemory}) {
      if (Find(controller) && Find(controller)->version == version) return controller;
    }
  }
  return Controller::kPids;
}

std::set<std::string> Layout::MountPointsOf(std::initializer_list<Controller> controllers) const {
  std::set<std::string> mount_points;
  for (const Controller controller : controllers) {
    if (const auto& found = Find(controller)) mount_points.insert(found->mount_point);
  }
  return mount_points;
}

bool Layout::Exists(absl::string_view cgroup) const {
  return absl::StartsWith(cgroup, "/") && !absl::StrContains(absl::StrCat(cgroup, "/"), "/../") &&
         procfs::Exists(Locate(primary(), cgroup).path);
}

std::optional<std::string> Layout::CgroupOfProcess(absl::string_view text) const {
  if (!Find(primary())) return std::nullopt;
  const Hierarchy& hierarchy = *Find(primary());
  const absl::string_view controller =
      hierarchy.version == Version::kV1 ? kNames[static_cast<size_t>(primary())].v1 : "";
  auto path = procfs::ParseProcessCgroup(text, controller);
  if (!path || !procfs::IsWithin(*path, hierarchy.root)) return std::nullopt;
  path->remove_prefix(absl::StripSuffix(hierarchy.root, "/").size());
  if (procfs::IsWithin(*path, "/..")) return std::nullopt;
  return path->empty() ? "/" : std::string{*path};
}

absl::string_view Layout::Mode() const {
  const auto uses = [this](Version version) {
    return std::ranges::any_of(hierarchies_, [version](const auto& hierarchy) {
      return hierarchy && hierarchy->version == version;
    });
  };
  if (!uses(Version::kV1)) return uses(Version::kV2) ? "v2" : "unknown";
  return uses(Version::kV2) ? "hybrid" : "v1";
}

std::vector<absl::string_view> Layout::MissingControllers() const {
  std::vector<absl::string_view> missing;
  for (size_t i = 0; i < kControllerCount; ++i) {
    if (!hierarchies_[i]) missing.push_back(kNames[i].v1.empty() ? "pressure" : kNames[i].v1);
  }
  return missing;
}

}  // namespace cristat::cgroups
