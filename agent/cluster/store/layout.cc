#include "agent/cluster/store/layout.h"

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "agent/cluster/store/packed_backup.h"

namespace cristat::cluster::store {

std::string PartName(size_t part) {
  return part < kLedgerParts ? absl::StrCat("ledger-", part)
                             : absl::StrCat("backups-", part - kLedgerParts);
}

std::string PageName(uint64_t sequence) { return absl::StrCat("log-", sequence % kLogSlots); }

bool IsPageName(absl::string_view name) { return absl::StartsWith(name, "log-"); }

bool IsOwnName(absl::string_view name) {
  size_t number = 0;
  if (!absl::SimpleAtoi(name.substr(name.find('-') + 1), &number) || number >= kLogSlots) {
    return false;
  }
  return name == PageName(number) || (number < kLedgerParts && name == PartName(number)) ||
         (number < kBackupParts && name == PartName(kLedgerParts + number));
}

size_t LedgerPartOf(absl::string_view node) { return Crc32(node) % kLedgerParts; }

size_t BackupPartOf(absl::string_view namespace_name, absl::string_view workload) {
  return kLedgerParts + Crc32(absl::StrCat(namespace_name, "/", workload)) % kBackupParts;
}

}  // namespace cristat::cluster::store
