#include "agent/cluster/store/contents.h"

#include "absl/strings/str_cat.h"
#include "agent/cluster/store/tenancies.h"

namespace cristat::cluster::store {

Contents::Contents(StoredObjects stored, WallTime now, uint64_t through)
    : objects(std::move(stored)) {
  Survey(now);
  for (size_t index = 0; index < kParts; ++index) {
    const Object* part = Find(PartName(index));
    if (part == nullptr) continue;
    forgotten_until = std::max(forgotten_until, part->forgotten_until);
    if (part->merged) losses.Add(part->merged->losses);
    for (const NodeRecord& record : part->nodes) {
      record.entry->uid.empty() ? nameless.push_back(record.entry) : Apply(record);
    }
  }
  for (const auto& [sequence, page] : pages) {
    if (sequence > through) break;
    for (const NodeRecord& record : page->nodes) {
      const NodeEntry& entry = *record.entry;
      if (sequence > folded[LedgerPartOf(entry.name)]) Apply(record);
      if (record.backup && !entry.is_open() && sequence > FoldedByAll()) {
        finals[entry.uid] = {sequence, record.backup};
      }
    }
  }
  for (const auto& [uid, final] : finals) losses.Add(final.backup->losses);
}

const Object* Contents::Find(const std::string& name) const {
  const auto found = objects.find(name);
  return found != objects.end() && found->second->object ? &*found->second->object : nullptr;
}

// Finds out how far the log and the folding have got, and what is wrong with the objects.
void Contents::Survey(WallTime now) {
  for (const auto& [name, stored] : objects) {
    if (!stored->status.ok()) {
      (absl::IsUnimplemented(stored->status) ? newer : damage) =
          absl::StrCat("its object ", name, " ", stored->status.message());
    }
    if (!stored->object) {
      unreadable = TotalLoss(now);
      continue;
    }
    const Object& object = *stored->object;
    since = std::min(since.value_or(object.since), object.since);
    losses.Add(object.losses);
    last_page = std::max(last_page, object.sequence);
    if (!IsPageName(name) || object.ends_round) round_end = std::max(round_end, object.sequence);
    if (IsPageName(name) && !object.is_emptied) pages[object.sequence] = &object;
  }
  for (size_t index = 0; index < kParts; ++index) {
    if (const Object* part = Find(PartName(index))) folded[index] = part->sequence;
  }
  // A part that was deleted needs the pages from the first on, so this finds that too.
  const auto at_hand = std::distance(pages.upper_bound(FoldedByAll()), pages.end());
  if (static_cast<uint64_t>(at_hand) < last_page - FoldedByAll()) {
    unreadable = TotalLoss(now);
    if (damage.empty()) damage = "one of its objects was deleted";
  }
}

void Contents::Apply(NodeRecord record) {
  NodeRecord& known = nodes[record.entry->uid];
  if (!record.entry->is_open()) {
    record.backup = nullptr;
  } else if (record.stamp && !record.backup) {
    record.backup = known.backup;
    // A fold may have dropped it since the record was written.
    if (!record.backup) record.entry = WithoutBackup(*record.entry);
  }
  known = std::move(record);
}

Losses TotalLoss(WallTime now) {
  Losses losses;
  losses.AddEverything({.is_damage = true}, {now - kRetention, now});
  return losses;
}

}  // namespace cristat::cluster::store
