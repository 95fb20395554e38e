#pragma once

#include <array>
#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "procfs/file_reader.h"

namespace cristat::cgroups {

inline constexpr absl::string_view kDefaultRoot = "/sys/fs/cgroup";

// Named as on v1. On v2, every cgroup has the files of kCpuacct and kPressure, with no controller
// enabled.
enum class Controller { kCpuacct, kCpu, kMemory, kBlkio, kPids, kHugetlb, kPressure };
inline constexpr size_t kControllerCount = 7;

enum class Version { kV1, kV2 };

// A cgroup's directory in one hierarchy. The path is empty if the machine lacks the controller.
struct Folder : procfs::KeptDirectory {
  Version version = Version::kV2;

  bool v1() const { return version == Version::kV1; }
  explicit operator bool() const { return !path.empty(); }
};

struct Hierarchy {
  Version version;
  std::string mount_point;
  // The cgroup at the mount point, as /proc/PID/cgroup would name it.
  std::string root = "/";
};

// Where each cgroup controller is mounted, on v1, v2 or a hybrid. Discovered once at startup and
// immutable afterwards, so any thread may use it. A cgroup is named by its path below the mount
// points, such as "/kubepods/pod1", which is the same in every hierarchy.
class Layout {
 public:
  // Asks libcgroup, then the mount table of `proc_root`, and then looks at the directories
  // themselves, each time for what is still missing. Fails if `cgroup_root` holds no hierarchy.
  static absl::StatusOr<Layout> Discover(const std::string& cgroup_root,
                                         const std::string& proc_root);

  const std::optional<Hierarchy>& Find(Controller controller) const {
    return hierarchies_[static_cast<size_t>(controller)];
  }

  Folder Locate(Controller controller, absl::string_view cgroup) const;

  // The controller whose hierarchy is used to list cgroups and to tell whether one exists.
  Controller primary() const;

  // On v2 all controllers share one mount point.
  std::set<std::string> MountPointsOf(std::initializer_list<Controller> controllers) const;

  bool Exists(absl::string_view cgroup) const;

  // Returns the cgroup named in the text of /proc/PID/cgroup, or nullopt if it lies outside the
  // mount or a cgroup namespace hides part of its path.
  std::optional<std::string> CgroupOfProcess(absl::string_view text) const;

  // Returns "v1", "v2" or "hybrid", or "unknown" for an empty layout.
  absl::string_view Mode() const;

  std::vector<absl::string_view> MissingControllers() const;

 private:
  void Add(const std::string& mount_point, absl::string_view v1_controllers);
  void AddV2(const std::string& mount_point);
  void AddFromLibcgroup();
  void AddFromMountTable(const std::string& cgroup_root, const std::string& proc_root);
  void AddFromFolders(const std::string& cgroup_root);

  std::array<std::optional<Hierarchy>, kControllerCount> hierarchies_;
};

}  // namespace cristat::cgroups
