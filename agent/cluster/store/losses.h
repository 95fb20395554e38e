#pragma once

#include <map>
#include <string>

#include "agent/cluster/store/node_entry.h"

namespace cristat::cluster::store {

// The seconds of which the store has lost something, by namespace and cause. A plain value.
struct Losses {
  struct Key {
    std::string namespace_name;  // Empty for any.
    bool is_damage = false;      // Otherwise it was dropped for room.
    auto operator<=>(const Key&) const = default;
  };
  struct Lost {
    Spans events;
    Spans profiles;
    Spans oom_kills;
  };

  void Add(const Key& key, const Lost& lost);
  void AddEverything(const Key& key, TimeRange range);
  void Add(const Losses& other);

  // Returns whether each of the other's seconds is lost here too, for its namespace or for any.
  bool Covers(const Losses& other) const;

  // Drops what ended before `oldest`, widens the rest, and puts the oldest beyond `max_keys` down
  // to any namespace.
  void Shrink(WallTime oldest, size_t max_keys);

  void AddGapsTo(StoredLedger& ledger) const;

  // Returns at least the bytes that they take in an index.
  size_t MaxBytes() const;

  std::map<Key, Lost> by_key;
};

}  // namespace cristat::cluster::store
