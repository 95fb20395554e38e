#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "agent/base/clock.h"

// The store is a fixed set of objects: a log, and the parts that the log is folded into.
//
// Every change goes to the log's one open page, so resourceVersion puts all changes in one order,
// and whoever writes has seen all earlier ones. Once the log is long, a page ends the round. Each
// part then takes in what concerns it, and notes the number of that page. Then the pages are
// emptied. A reader takes each part and the pages after its number, so all counts once at every
// step, and any replica can do the next.
namespace cristat::cluster::store {

inline constexpr int kVersion = 1;
inline constexpr Duration kRetention = 30 * 24h;

// The ledger's parts come first, and then those of the departed nodes' backups.
inline constexpr size_t kLedgerParts = 4;
inline constexpr size_t kBackupParts = 32;
inline constexpr size_t kParts = kLedgerParts + kBackupParts;
inline constexpr size_t kLogSlots = 112;

// Sizes. `*_bytes` counts as stored, in Base64, unless it is for packed backups. `*_weight` is the
// memory of decoded entries. Only tests set others.
struct Limits {
  size_t max_ledger_part_bytes = 640 << 10;
  size_t max_backup_part_bytes = 320 << 10;
  size_t max_log_bytes = 3584 << 10;
  size_t max_page_bytes = 512 << 10;

  size_t full_page_bytes = 32 << 10;  // A small change rewrites no more than this.
  size_t round_bytes = 2560 << 10;
  Duration max_round_age = 24h;  // Only a fold deletes what has expired.

  size_t max_packed_backup_bytes = 192 << 10;
  size_t max_entry_weight = 128 << 10;
  size_t max_ledger_part_weight = 1536 << 10;
  size_t max_pending_bytes = 6 << 20;  // Of the changes that a replica has yet to write.

  constexpr size_t MaxTotalBytes() const {
    return kLedgerParts * max_ledger_part_bytes + kBackupParts * max_backup_part_bytes +
           max_log_bytes;
  }
};
static_assert(Limits().MaxTotalBytes() == 16 << 20);

std::string PartName(size_t part);
std::string PageName(uint64_t sequence);  // The slots are used in turn.
bool IsPageName(absl::string_view name);
bool IsOwnName(absl::string_view name);

// All entries of one name are in one part.
size_t LedgerPartOf(absl::string_view node);

// Going by workload spreads even a single namespace over all parts, and lets a workload's profiles
// of all nodes and days meet.
size_t BackupPartOf(absl::string_view namespace_name, absl::string_view workload);

}  // namespace cristat::cluster::store
