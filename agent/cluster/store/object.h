#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "agent/cluster/store/packed_backup.h"
#include "agent/kube/json.h"

// One object of the store, and its JSON.
namespace cristat::cluster::store {

inline constexpr const char* kApiVersion = "store.cristat.io/v1";
inline constexpr const char* kKind = "Past";

// Tells which of two backups of a node is the later.
struct BackupStamp {
  WallTime last_item;     // The last second of an event or a profile.
  WallTime last_covered;  // The last second of its spans.
  bool operator==(const BackupStamp&) const = default;
};

// A node's entry and its backup. While the entry is open the backup is held with it, and may be
// replaced. Once it is closed the backup is final, and the next fold merges it with the others.
struct NodeRecord {
  std::shared_ptr<const NodeEntry> entry;
  std::optional<BackupStamp> stamp;  // Stays when the backup is merged or dropped.
  std::shared_ptr<const PackedBackup> backup;
};

// proto/store.proto says what the members mean.
struct Object {
  uint64_t sequence = 0;
  WallTime since;
  std::vector<NodeRecord> nodes;
  Losses losses;

  WallTime opened_at;
  bool is_full = false;
  bool ends_round = false;
  bool is_emptied = false;

  WallTime forgotten_until;
  std::shared_ptr<const PackedBackup> merged;
};

// An object as the API server has it.
struct StoredObject {
  std::string resource_version;
  size_t bytes = 0;
  std::optional<Object> object;  // Lacks the backups that are corrupt, and has them as losses.
  absl::Status status;  // DataLoss if any of it is corrupt, Unimplemented for a newer version.
};
using StoredObjects = std::map<std::string, std::shared_ptr<const StoredObject>>;  // By name.

// The request that creates an object, or replaces it unless it has changed since.
struct Write {
  std::string name;
  std::string resource_version;  // Empty to create it.
  std::string json;
  size_t bytes = 0;  // As StoredObject will have it.
};

Write EncodeObject(const std::string& name, const Object& object,
                   const std::string& resource_version);
StoredObject DecodeObject(const kube::Json& json);

}  // namespace cristat::cluster::store
