#pragma once

#include <bitset>
#include <set>

#include "absl/functional/function_ref.h"
#include "agent/cluster/store/contents.h"

namespace cristat::cluster::store {

// The events and profiles that the store had at one time. It is never changed, so any thread may
// read it.
class StoredBackups {
 public:
  // `nodes` are those of the contents, with the changes that are yet to be written. Nothing before
  // `oldest` is read.
  StoredBackups(const Contents& contents, const std::vector<const NodeRecord*>& nodes,
                WallTime oldest);

  // These decode. An empty namespace selects all. They leave out the backups of the nodes in
  // `answered`, whose agents are back and answer for themselves, unless those belong to an earlier
  // Node object of the name. An event has its node's name. A profile may be of many nodes, and
  // comes whole if any of it is in the range.
  void ReadEvents(const std::string& namespace_name, TimeRange range,
                  const std::set<std::string>& answered,
                  absl::FunctionRef<void(const Event&)> visit) const;
  void ReadProfiles(const std::string& namespace_name, TimeRange range,
                    const std::set<std::string>& answered,
                    absl::FunctionRef<void(const ProfileKey&, const Profile&)> visit) const;

 private:
  struct Source {
    std::shared_ptr<const PackedBackup> backup;
    uint64_t sequence = UINT64_MAX;  // Its items count only for the parts that lack this page.
    std::string silent_node;         // Empty for a backup of departed nodes.
  };

  void ForEachBackup(
      const std::string& namespace_name, TimeRange range, const std::set<std::string>& answered,
      absl::FunctionRef<void(const Backup&, const std::bitset<kParts>& counts)> visit) const;

  std::vector<Source> sources_;
  const std::array<uint64_t, kParts> folded_;
  const WallTime oldest_;
};

}  // namespace cristat::cluster::store
