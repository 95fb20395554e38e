#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "agent/cluster/store/losses.h"
#include "agent/history/backup.h"

namespace cristat::cluster::store {

// The events and profiles of one node or of many, compressed, with what a reader needs in order to
// pass over them. Is shared between threads, and so never changed.
struct PackedBackup {
  std::string bytes;
  std::vector<std::string> namespaces;  // Sorted.
  TimeRange span{kEpoch, kEpoch};
  Losses losses;  // What was cut from it.

  // Returns at least the bytes that it takes in an object, before Base64.
  size_t size() const;

  // An empty namespace stands for all.
  bool MayHave(const std::string& namespace_name, TimeRange range) const;
};

// Cuts the backup until the result's size is at most `max_bytes`, or nothing is left. The result
// has `losses` and what was cut.
PackedBackup Pack(Backup& backup, Losses losses, size_t max_bytes);

// Returns the events and profiles. If they cannot be read, adds them to `losses` instead.
Backup Unpack(const PackedBackup& packed, Losses& losses);

PackedBackup Repack(const PackedBackup& packed, size_t max_bytes);

// Adds all that the backup has or had to `losses`.
void AddAsLost(const PackedBackup& packed, bool is_damage, Losses& losses);

// These return the part of the store that the item is merged into.
size_t PartOf(const Event& event);
size_t PartOf(const ProfileKey& key);

uint32_t Crc32(absl::string_view bytes);

}  // namespace cristat::cluster::store
