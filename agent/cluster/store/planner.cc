#include "agent/cluster/store/planner.h"

#include "absl/strings/str_cat.h"
#include "agent/cluster/store/change.h"
#include "agent/cluster/store/ledger_part.h"
#include "agent/cluster/store/tenancies.h"

namespace cristat::cluster::store {
namespace {

constexpr size_t kMaxLossesPerObject = 32;
constexpr size_t kMaxDecodedItems = 4096;  // A decoded profile takes up to 6 KiB.

constexpr size_t BeforeBase64(size_t bytes) { return bytes / 4 * 3; }

size_t WeightOfEntries(const Object& page) {
  size_t weight = 0;
  for (const NodeRecord& record : page.nodes) weight += WeightOf(*record.entry);
  return weight;
}

}  // namespace

Planner::Planner(const Contents& contents, const Limits& limits, WallTime now, WallTime since)
    : contents_(contents), limits_(limits), now_(now), since_(contents.since.value_or(since)) {}

absl::StatusOr<std::optional<Write>> Planner::Plan(const News& news, size_t turn) const {
  if (!contents_.newer.empty()) return std::nullopt;
  if (!news.empty() && LogHasRoom()) return Append(news, /*ends_round=*/false);

  std::vector<size_t> behind;
  for (size_t index = 0; index < kParts; ++index) {
    if (contents_.folded[index] < contents_.round_end) behind.push_back(index);
  }
  if (!behind.empty()) {
    const size_t index = behind[turn % behind.size()];
    if (index >= kLedgerParts) return FoldBackups(index, contents_.round_end);
    return FoldLedger(index, contents_.round_end);
  }

  std::vector<std::string> done;
  for (const auto& [name, stored] : contents_.objects) {
    const std::optional<Object>& page = stored->object;
    if (IsPageName(name) &&
        (!page || (!page->is_emptied && page->sequence <= contents_.round_end))) {
      done.push_back(name);
    }
  }
  if (!done.empty()) return Empty(done[turn % done.size()]);

  // A round writes every object anew, which mends them.
  if (news.empty() && contents_.damage.empty()) return std::nullopt;
  if (LogHasRoom()) return Append(news, /*ends_round=*/true);
  // The log is full, and no page ends the round. Only someone's edit leads to that.
  return FoldLedger(0, contents_.last_page);
}

bool Planner::LogHasRoom() const {
  size_t bytes = 0;
  size_t weight = 0;
  for (const auto& [name, stored] : contents_.objects) {
    if (!IsPageName(name)) continue;
    bytes += stored->bytes;
    if (stored->object) weight += WeightOfEntries(*stored->object);
  }
  const Object* next = contents_.Find(PageName(contents_.last_page + 1));
  return bytes + limits_.max_page_bytes <= limits_.max_log_bytes &&
         weight <= 2 * limits_.max_ledger_part_weight && (next == nullptr || next->is_emptied);
}

Write Planner::Append(const News& news, bool ends_round) const {
  Object page{.sequence = contents_.last_page + 1, .opened_at = now_};
  if (const auto last = contents_.pages.find(contents_.last_page);
      last != contents_.pages.end() && !last->second->is_full &&
      last->first > contents_.round_end) {
    page = *last->second;
  }
  page.losses.Add(news.losses);
  size_t added = 0;
  for (NodeRecord record : news.records) {
    if (const auto stored = contents_.nodes.find(record.entry->uid);
        record.entry->is_open() && stored != contents_.nodes.end() &&
        stored->second.backup == record.backup) {
      record.backup = nullptr;
    }
    const bool is_first = added == 0;
    added += WeightOf(record);
    if (!is_first && added > limits_.max_packed_backup_bytes + limits_.max_entry_weight) break;
    page.nodes.push_back(std::move(record));
  }

  const std::string name = PageName(page.sequence);
  size_t bytes = Replace(name, page).bytes;
  size_t weight = WeightOfEntries(page);
  WallTime began = page.opened_at;
  page.is_full = bytes >= limits_.full_page_bytes;
  for (const auto& [sequence, earlier] : contents_.pages) {
    if (sequence <= contents_.round_end || sequence == page.sequence) continue;
    bytes += contents_.objects.at(PageName(sequence))->bytes;
    weight += WeightOfEntries(*earlier);
    began = std::min(began, earlier->opened_at);
  }
  page.ends_round = ends_round || bytes >= limits_.round_bytes ||
                    weight >= limits_.max_ledger_part_weight ||
                    now_ - began >= limits_.max_round_age;
  page.is_full |= page.ends_round;
  return Replace(name, std::move(page));
}

absl::StatusOr<Write> Planner::FoldLedger(size_t index, uint64_t through) const {
  const Contents then(contents_.objects, now_, through);
  size_t max_weight = limits_.max_ledger_part_weight;
  size_t max_held_bytes = BeforeBase64(limits_.max_ledger_part_bytes) / 2;
  for (; max_weight > limits_.max_ledger_part_weight / 16; max_weight /= 2, max_held_bytes /= 2) {
    Object part = MakeLedgerPart(index, then, now_, max_weight, max_held_bytes);
    part.sequence = through;
    Write write = Replace(PartName(index), std::move(part));
    if (write.bytes <= limits_.max_ledger_part_bytes) return write;
  }
  return absl::ResourceExhaustedError(
      absl::StrCat("the ledger has no room for ", then.nodes.size(), " nodes"));
}

Write Planner::FoldBackups(size_t index, uint64_t through) const {
  const std::string name = PartName(index);
  const WallTime oldest = now_ - kRetention;
  const size_t room = BeforeBase64(limits_.max_backup_part_bytes - Replace(name, {}).bytes) - 64;
  Backup all;
  Losses losses;
  const auto take = [&](const PackedBackup& packed) {
    Backup backup = Unpack(packed, losses);
    for (Event& event : backup.events) {
      if (PartOf(event) == index && event.time >= oldest) all.events.push_back(std::move(event));
    }
    for (auto& item : backup.profiles) {
      if (PartOf(item.first) == index && item.second.Range().until >= oldest) {
        all.profiles.push_back(std::move(item));
      }
    }
  };
  if (const Object* before = contents_.Find(name); before != nullptr && before->merged) {
    losses = before->merged->losses;
    take(*before->merged);
  }
  size_t fitted_items = all.events.size() + all.profiles.size();
  for (const auto& [uid, final] : contents_.finals) {
    if (final.sequence <= contents_.folded[index] || final.sequence > through) continue;
    for (const auto& [key, lost] : final.backup->losses.by_key) {
      if (BackupPartOf(key.namespace_name, "") == index) losses.Add(key, lost);
    }
    take(*final.backup);
    if (all.events.size() + all.profiles.size() > fitted_items + kMaxDecodedItems) {
      losses = Pack(all, losses, room).losses;
      fitted_items = all.events.size() + all.profiles.size();
    }
  }
  losses.Shrink(oldest, SIZE_MAX);
  const auto merged = std::make_shared<PackedBackup>(Pack(all, std::move(losses), room));
  return Replace(name, {.sequence = through, .merged = merged});
}

Write Planner::Empty(const std::string& page) const {
  const Object* before = contents_.Find(page);
  return Replace(page, {.sequence = before != nullptr ? before->sequence : 0, .is_emptied = true});
}

Write Planner::Replace(const std::string& name, Object object) const {
  object.since = since_;
  object.losses.Add(contents_.unreadable);
  if (const Object* before = contents_.Find(name)) object.losses.Add(before->losses);
  object.losses.Shrink(now_ - kRetention, kMaxLossesPerObject);
  const auto stored = contents_.objects.find(name);
  return EncodeObject(name, object,
                      stored == contents_.objects.end() ? "" : stored->second->resource_version);
}

}  // namespace cristat::cluster::store
