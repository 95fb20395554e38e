#include "agent/cluster/store/ledger_part.h"

#include <set>

#include "agent/cluster/store/tenancies.h"

namespace cristat::cluster::store {
namespace {

constexpr size_t kMinHeldBytes = 2 << 10;

// A record whose entry may be changed.
struct Draft {
  NodeEntry entry;
  std::optional<BackupStamp> stamp;
  std::shared_ptr<const PackedBackup> backup;
};

// Gives each an equal share, and what a small one leaves to the others. The replicas still have in
// memory what is dropped here, and put it again when the node leaves.
void FitHeldBackups(std::vector<Draft>& drafts, size_t room) {
  std::vector<Draft*> held;
  for (Draft& draft : drafts) {
    if (draft.backup) held.push_back(&draft);
  }
  std::ranges::sort(held, {}, [](const Draft* draft) { return draft->backup->size(); });
  size_t left = held.size();
  for (Draft* draft : held) {
    const size_t share = std::max(room / left--, kMinHeldBytes);
    if (draft->backup->size() > share && share <= room) {
      draft->backup = std::make_shared<PackedBackup>(Repack(*draft->backup, share));
    }
    if (draft->backup->size() <= room) {
      room -= draft->backup->size();
    } else {
      draft->backup = nullptr;
      draft->entry = *WithoutBackup(draft->entry);
    }
  }
}

// Live nodes and the latest departed ones keep their tenancies within `room`.
void FitTenancies(std::vector<Draft>& newest_first, std::vector<NodeEntry>& nameless, size_t room) {
  std::vector<NodeEntry*> live;
  for (Draft& draft : newest_first) {
    if (draft.entry.is_open()) live.push_back(&draft.entry);
  }
  Coarsen(live, room);
  std::vector<NodeEntry*> old;
  size_t weight = 0;
  for (Draft& draft : newest_first) {
    if (draft.entry.has_merged_tenancies) continue;
    weight += WeightOf(draft.entry);
    if (weight > room && !draft.entry.is_open()) old.push_back(&draft.entry);
  }
  MoveTenancies(old, nameless);
}

// Drops the oldest entries that have only their names left, beyond `room`. A live node's recording
// may repeat what is stored for the last node of its name, so that one's entry goes last.
void FitNames(std::vector<Draft>& newest_first, size_t room, WallTime& forgotten_until) {
  std::set<std::string> live_names;
  std::vector<const NodeEntry*> ranked;
  std::vector<const NodeEntry*> others;
  for (const Draft& draft : newest_first) {
    if (draft.entry.is_open()) {
      live_names.insert(draft.entry.name);
    } else if (const bool precedes_live = live_names.erase(draft.entry.name) > 0;
               draft.entry.has_merged_tenancies) {
      (precedes_live ? ranked : others).push_back(&draft.entry);
    }
  }
  ranked.insert(ranked.end(), others.begin(), others.end());
  std::set<std::string> forgotten;
  size_t weight = 0;
  for (const NodeEntry* entry : ranked) {
    weight += WeightOf(*entry);
    if (weight <= room) continue;
    forgotten.insert(entry->uid);
    forgotten_until = std::max(forgotten_until, entry->life.until);
  }
  std::erase_if(newest_first,
                [&](const Draft& draft) { return forgotten.contains(draft.entry.uid); });
}

}  // namespace

Object MakeLedgerPart(size_t index, const Contents& contents, WallTime now, size_t max_weight,
                      size_t max_held_bytes) {
  const WallTime oldest = now - kRetention;
  std::vector<Draft> drafts;
  for (const auto& [uid, record] : contents.nodes) {
    if (LedgerPartOf(record.entry->name) != index || record.entry->life.until < oldest) continue;
    drafts.push_back({*record.entry, record.stamp, record.backup});
    DropExpired(drafts.back().entry, oldest);
    if (record.backup && !record.backup->bytes.empty() && record.backup->span.until < oldest) {
      drafts.back().backup = nullptr;
    }
  }
  std::ranges::sort(drafts, std::greater(), [](const Draft& draft) {
    return std::tie(draft.entry.life.until, draft.entry.uid);
  });

  Object part;
  std::vector<NodeEntry> nameless;
  if (const Object* before = contents.Find(PartName(index))) {
    part.forgotten_until = before->forgotten_until;
    for (const NodeRecord& record : before->nodes) {
      if (!record.entry->uid.empty() || record.entry->life.until < oldest) continue;
      DropExpired(nameless.emplace_back(*record.entry), oldest);
    }
  }
  FitHeldBackups(drafts, max_held_bytes);
  FitTenancies(drafts, nameless, max_weight / 2);
  FitNames(drafts, max_weight / 4, part.forgotten_until);

  size_t weight = 0;
  for (Draft& draft : drafts) {
    weight += WeightOf(draft.entry);
    part.nodes.push_back(
        {std::make_shared<NodeEntry>(std::move(draft.entry)), draft.stamp, draft.backup});
  }
  std::vector<NodeEntry*> to_coarsen;
  to_coarsen.reserve(nameless.size());
  for (NodeEntry& entry : nameless) to_coarsen.push_back(&entry);
  Coarsen(to_coarsen, max_weight - std::min(weight, max_weight * 3 / 4));
  for (NodeEntry& entry : nameless) {
    part.nodes.push_back({std::make_shared<NodeEntry>(std::move(entry))});
  }
  return part;
}

}  // namespace cristat::cluster::store
