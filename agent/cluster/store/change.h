#pragma once

#include "agent/cluster/store/contents.h"

namespace cristat::cluster::store {

// What a replica has to say about one node. It can be applied any number of times, and to whatever
// other replicas have stored meanwhile.
struct Change {
  NodeRecord record;  // The entry's event, profile and OOM kill spans are those of the backup.
  bool drops_backup = false;

  // Adds a later change of the same node.
  void Add(const Change& later, const Limits& limits);
};

Change MakeChange(NodeEntry entry, std::optional<Backup> backup, size_t max_backup_bytes,
                  const Limits& limits);

// Returns the node's record after the change, or nothing if the contents have all of it. A closed
// record has a backup only if that is new.
std::optional<NodeRecord> Resolve(const Change& change, const Contents& contents,
                                  const Limits& limits);

// Returns about the memory that the record takes, which is more than it takes before Base64.
size_t WeightOf(const NodeRecord& record);

}  // namespace cristat::cluster::store
