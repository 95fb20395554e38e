#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "procfs/file_reader.h"
#include "procfs/parse.h"

namespace cristat::procfs {

// One line of /proc/PID/mountinfo.
struct Mount {
  DeviceNumber device;
  // The directory of the filesystem that is mounted, such as a bind mount's source.
  std::string root;
  std::string mount_point;
  std::string type;
  std::string source;
  std::string super_options;  // Comma-separated and still escaped: read them with Option.

  // Returns the value of "name=value", "" for a bare "name", or nothing.
  std::optional<std::string> Option(absl::string_view name) const;
};

// Parses /proc/PID/mountinfo and keeps its order, in which a later mount hides an earlier one at
// the same place. Malformed lines are skipped.
std::vector<Mount> ParseMounts(absl::string_view text);

// Returns the mounts of PID 1, or the caller's own where those are hidden.
std::vector<Mount> ReadNodeMounts(FileReader& reader, const std::string& proc_root);

// Caches the mounts of PID 1. The kernel is slow to print them on a full node, so they are read
// again only after it signals a change. Not thread-safe.
class NodeMounts {
 public:
  explicit NodeMounts(std::string proc_root) : proc_root_(std::move(proc_root)) {}

  const std::vector<Mount>& Read(FileReader& reader);

 private:
  const std::string proc_root_;
  Descriptor watched_;
  std::vector<Mount> mounts_;
};

// Returns whether `path` is `folder` or lies inside it, by name alone.
bool IsWithin(absl::string_view path, absl::string_view folder);

}  // namespace cristat::procfs
