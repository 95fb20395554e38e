#pragma once

#include <array>

#include "absl/container/flat_hash_map.h"
#include "agent/cluster/store/layout.h"
#include "agent/cluster/store/object.h"

namespace cristat::cluster::store {

// What a set of objects holds, with the log applied to the parts. It decodes no backup. Is shared
// between threads, and so never changed.
struct Contents {
  // A departed node's backup that is still in the log.
  struct FinalBackup {
    uint64_t sequence = 0;  // Of its page. A part that includes the page has its share of it.
    std::shared_ptr<const PackedBackup> backup;
  };

  // `nodes` and `finals` leave out the pages after `through`.
  Contents(StoredObjects stored, WallTime now, uint64_t through = UINT64_MAX);

  const Object* Find(const std::string& name) const;  // Null if it is absent or unreadable.
  uint64_t FoldedByAll() const { return std::ranges::min(folded); }

  StoredObjects objects;
  std::optional<WallTime> since;

  std::map<uint64_t, const Object*> pages;  // Those that are not emptied, by number.
  uint64_t last_page = 0;
  uint64_t round_end = 0;                 // The last page that the parts may include.
  std::array<uint64_t, kParts> folded{};  // The last page that each includes.

  absl::flat_hash_map<std::string, NodeRecord> nodes;  // By UID. Has only the held backups.
  std::vector<std::shared_ptr<const NodeEntry>> nameless;
  std::map<std::string, FinalBackup> finals;  // By UID.
  WallTime forgotten_until;

  Losses losses;       // Those of the objects and of their backups.
  Losses unreadable;   // For the objects that are missing or unreadable. A write keeps these.
  std::string damage;  // What is corrupt or missing, if anything is.
  std::string newer;   // What has a newer version, if anything has.

 private:
  void Survey(WallTime now);
  void Apply(NodeRecord record);
};

// Returns the loss of all that the store may have had until now.
Losses TotalLoss(WallTime now);

}  // namespace cristat::cluster::store
