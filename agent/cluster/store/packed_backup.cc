#include "agent/cluster/store/packed_backup.h"

#include <zlib.h>

#include <set>

#include "agent/cluster/store/layout.h"
#include "agent/history/backup_fitting.h"
#include "agent/history/wire/packing.h"

namespace cristat::cluster::store {
namespace {

constexpr size_t kMaxUnpackedBackupBytes = 4 << 20;  // FitBackup keeps to it.

// Moves the backup's losses to `losses`. FitBackup notes a loss only within the spans, and the
// ledger has the true ones, so this leaves spans of all time.
void TakeLosses(Backup& backup, Losses& losses) {
  using enum Backup::Part;
  backup.finished_pods.clear();  // The node's entry says who ran there.
  for (const auto& [whose, spans] : std::exchange(backup.losses, {})) {
    Losses::Lost& lost = losses.by_key[{whose.first}];
    const Backup::Part part = whose.second;
    (part == kEvents ? lost.events : part == kProfiles ? lost.profiles : lost.oom_kills).Add(spans);
  }
  for (const Backup::Part part : Backup::kParts) {
    backup.SpansOf(part) = Spans({kEpoch, FromUnixSeconds(INT64_MAX)});
  }
}

void Describe(const Backup& backup, PackedBackup& packed) {
  std::set<std::string> namespaces;
  TimeRange span{WallTime::max(), kEpoch};
  const auto add = [&](const std::string& namespace_name, TimeRange range) {
    namespaces.insert(namespace_name);
    span = span.Hull(range);
  };
  for (const Event& event : backup.events) add(event.namespace_name, {event.time, event.time});
  for (const auto& [key, profile] : backup.profiles) add(key.namespace_name, profile.Range());
  packed.namespaces.assign(namespaces.begin(), namespaces.end());
  packed.span = namespaces.empty() ? TimeRange{kEpoch, kEpoch} : span;
}

}  // namespace

size_t PackedBackup::size() const {
  size_t size = bytes.size() + losses.MaxBytes() + 32;
  for (const std::string& name : namespaces) size += name.size() + 2;
  return size;
}

bool PackedBackup::MayHave(const std::string& namespace_name, TimeRange range) const {
  return range.Overlaps(span.since, span.until) &&
         (namespace_name.empty() || std::ranges::binary_search(namespaces, namespace_name));
}

PackedBackup Pack(Backup& backup, Losses losses, size_t max_bytes) {
  PackedBackup packed{.losses = std::move(losses)};
  TakeLosses(backup, packed.losses);
  Describe(backup, packed);
  for (size_t room = max_bytes - std::min(packed.size(), max_bytes / 2);;) {
    packed.bytes = FitBackup(backup, room);
    packed.bytes.shrink_to_fit();
    if (packed.bytes.empty()) AddAsLost(PackedBackup(packed), /*is_damage=*/false, packed.losses);
    TakeLosses(backup, packed.losses);
    packed.losses.Shrink(kEpoch, /*max_keys=*/max_bytes / 256);  // Each takes some 60 bytes.
    Describe(backup, packed);
    if (packed.size() <= max_bytes || packed.bytes.empty() || room == 0) return packed;
    room = std::min(room, packed.bytes.size());
    room -= std::min(room, std::max(packed.size() - max_bytes, room / 16));
  }
}

Backup Unpack(const PackedBackup& packed, Losses& losses) {
  Backup backup;
  if (const auto message = query::Unpack(packed.bytes, kMaxUnpackedBackupBytes); message.ok()) {
    Decode(*message, backup);
  } else {
    AddAsLost(packed, /*is_damage=*/true, losses);
  }
  return backup;
}

PackedBackup Repack(const PackedBackup& packed, size_t max_bytes) {
  Losses losses = packed.losses;
  Backup backup = Unpack(packed, losses);
  return Pack(backup, std::move(losses), max_bytes);
}

void AddAsLost(const PackedBackup& packed, bool is_damage, Losses& losses) {
  losses.Add(packed.losses);
  for (const std::string& name : packed.namespaces) {
    if (name.empty()) {
      losses.Add({name, is_damage}, {.events = Spans(packed.span)});
    } else {
      losses.AddEverything({name, is_damage}, packed.span);
    }
  }
}

size_t PartOf(const Event& event) {
  const bool is_of_pod = !event.namespace_name.empty();
  const std::string& owner = event.workload.name.empty() ? event.pod : event.workload.name;
  return BackupPartOf(event.namespace_name, is_of_pod ? owner : event.node);
}

size_t PartOf(const ProfileKey& key) { return BackupPartOf(key.namespace_name, key.workload); }

uint32_t Crc32(absl::string_view bytes) {
  return static_cast<uint32_t>(
      crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

}  // namespace cristat::cluster::store
