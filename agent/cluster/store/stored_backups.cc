#include "agent/cluster/store/stored_backups.h"

namespace cristat::cluster::store {

StoredBackups::StoredBackups(const Contents& contents, const std::vector<const NodeRecord*>& nodes,
                             WallTime oldest)
    : folded_(contents.folded), oldest_(oldest) {
  std::map<std::string, Contents::FinalBackup> finals = contents.finals;
  for (const NodeRecord* node : nodes) {
    if (!node->backup) continue;
    sources_.push_back(
        {.backup = node->backup, .silent_node = node->entry->is_open() ? node->entry->name : ""});
    finals.erase(node->entry->uid);
  }
  for (const auto& [uid, final] : finals) sources_.push_back({final.backup, final.sequence});
  for (size_t index = kLedgerParts; index < kParts; ++index) {
    const Object* part = contents.Find(PartName(index));
    if (part != nullptr && part->merged) sources_.push_back({part->merged});
  }
}

void StoredBackups::ForEachBackup(
    const std::string& namespace_name, TimeRange range, const std::set<std::string>& answered,
    absl::FunctionRef<void(const Backup&, const std::bitset<kParts>& counts)> visit) const {
  for (const Source& source : sources_) {
    if (!source.silent_node.empty() && answered.contains(source.silent_node)) continue;
    if (!source.backup->MayHave(namespace_name, range)) continue;
    std::bitset<kParts> counts;
    for (size_t index = 0; index < kParts; ++index) {
      counts[index] = source.sequence > folded_[index];
    }
    Losses none;  // Its checksum was right.
    visit(Unpack(*source.backup, none), counts);
  }
}

void StoredBackups::ReadEvents(const std::string& namespace_name, TimeRange range,
                               const std::set<std::string>& answered,
                               absl::FunctionRef<void(const Event&)> visit) const {
  range = range.Within({oldest_});
  ForEachBackup(namespace_name, range, answered, [&](const Backup& backup, const auto& counts) {
    for (const Event& event : backup.events) {
      if ((namespace_name.empty() || event.namespace_name == namespace_name) &&
          range.Overlaps(event.time, event.time) && counts[PartOf(event)]) {
        visit(event);
      }
    }
  });
}

void StoredBackups::ReadProfiles(
    const std::string& namespace_name, TimeRange range, const std::set<std::string>& answered,
    absl::FunctionRef<void(const ProfileKey&, const Profile&)> visit) const {
  range = range.Within({oldest_});
  const auto overlaps = [&](TimeRange span) { return !range.Within(span).empty(); };
  ForEachBackup(namespace_name, range, answered, [&](const Backup& backup, const auto& counts) {
    for (const auto& [key, profile] : backup.profiles) {
      if ((namespace_name.empty() || key.namespace_name == namespace_name) &&
          std::ranges::any_of(profile.spans, overlaps) && counts[PartOf(key)]) {
        visit(key, profile);
      }
    }
  });
}

}  // namespace cristat::cluster::store
