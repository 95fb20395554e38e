#include "agent/history/backup_fitting.h"

#include <algorithm>
#include <functional>

#include "agent/history/backup_coarsening.h"
#include "agent/history/wire/packing.h"

namespace cristat {
namespace {

using Part = Backup::Part;

// The server refuses an answer that unpacks to much more.
constexpr size_t kMaxUnpackedBytes = 4 << 20;
constexpr size_t kMaxCompressionRatio = 32;

// These keep the spans and the losses to about a third of the room.
constexpr size_t kBytesPerRange = 32;
constexpr size_t kBytesPerLoss = 256;

// An event or a profile.
struct Item {
  // The most valuable first. Advice learns of a kill only from its profile.
  enum Rank : uint8_t { kProfileWithKill, kOomKill, kProfile, kWarning, kExit };

  bool IsProfile() const { return rank == kProfileWithKill || rank == kProfile; }

  absl::string_view namespace_name;
  Rank rank;
  TimeRange time;
  size_t index;  // Into Backup::events or Backup::profiles.
  size_t size = 1;
  size_t ahead = 0;  // The size of its namespace's more valuable items.
};

std::vector<Item> EventItems(const Backup& backup) {
  std::vector<Item> items;
  items.reserve(backup.events.size());
  for (const Event& event : backup.events) {
    const Item::Rank rank = event.kind == EventKind::kOomKill ? Item::kOomKill
                            : event.is_warning                ? Item::kWarning
                                                              : Item::kExit;
    items.push_back({event.namespace_name, rank, {event.time, event.time}, items.size()});
  }
  return items;
}

std::vector<Item> ProfileItems(const Backup& backup) {
  std::vector<Item> items;
  items.reserve(backup.profiles.size());
  for (const auto& [key, profile] : backup.profiles) {
    const Item::Rank rank = profile.MayHaveBeenKilled() ? Item::kProfileWithKill : Item::kProfile;
    items.push_back({key.namespace_name, rank, profile.Range(), items.size()});
  }
  return items;
}

// Puts the items in the order in which they get room.
void SortByShare(std::vector<Item>& items) {
  std::ranges::sort(items, {}, [](const Item& item) {
    return std::tuple(item.namespace_name, item.rank, -ToUnixSeconds(item.time.until), item.index);
  });
  for (size_t i = 1; i < items.size(); ++i) {
    const Item& before = items[i - 1];
    if (before.namespace_name == items[i].namespace_name) {
      items[i].ahead = before.ahead + before.size;
    }
  }
  std::ranges::sort(items, {},
                    [](const Item& item) { return std::tuple(item.ahead, item.rank, item.index); });
}

template <typename Element>
void EraseMarked(const std::vector<bool>& is_marked, std::vector<Element>& elements) {
  std::vector<Element> kept;
  for (size_t i = 0; i < elements.size(); ++i) {
    if (!is_marked[i]) kept.push_back(std::move(elements[i]));
  }
  elements = std::move(kept);
}

// Drops the items that do not fit in `room`, which is in the unit of their sizes.
void Share(std::vector<Item> items, size_t room, Backup& backup) {
  SortByShare(items);
  std::vector<bool> drops_event(backup.events.size());
  std::vector<bool> drops_profile(backup.profiles.size());
  std::map<std::pair<std::string, Part>, TimeRange> lost;
  const auto note = [&](const Item& item, Part part) {
    TimeRange& range =
        lost.try_emplace({std::string(item.namespace_name), part}, item.time).first->second;
    range = range.Hull(item.time);
  };
  size_t used = 0;
  for (const Item& item : items) {
    used += item.size;
    if (used <= room) continue;
    const bool is_profile = item.IsProfile();
    (is_profile ? drops_profile : drops_event)[item.index] = true;
    note(item, is_profile ? Part::kProfiles : Part::kEvents);
    if (item.rank <= Item::kOomKill) note(item, Part::kOomKills);
  }
  for (const Part part : Backup::kParts) {
    const Spans recorded = backup.RecordedSpans(part);
    for (const auto& [whose, range] : lost) {
      if (whose.second != part) continue;
      backup.losses[whose].Add(recorded.Within(range));
      backup.SpansOf(part).Remove(range);
    }
  }
  EraseMarked(drops_event, backup.events);
  EraseMarked(drops_profile, backup.profiles);
}

// Makes the losses that are too many anyone's.
void LimitLosses(Backup& backup, size_t count) {
  while (!backup.losses.empty() && backup.losses.size() > count) {
    const auto last = std::prev(backup.losses.end());
    if (last->first.first.empty()) return;
    backup.losses[{"", last->first.second}].Add(last->second);
    backup.losses.erase(last);
  }
}

void LimitFinishedPods(Backup& backup, size_t count) {
  while (backup.finished_pods.size() > std::max<size_t>(count, 1)) {
    const auto last = backup.finished_pods.extract(std::prev(backup.finished_pods.end()));
    backup.AddFinishedPod("", last.mapped());
  }
}

// Where there are too many ranges, all the time before the newest ones becomes anyone's loss.
void LimitRanges(Backup& backup, size_t count) {
  std::vector<WallTime> ends;
  const auto add = [&](const Spans& spans) {
    for (const TimeRange range : spans.ranges()) ends.push_back(range.until);
  };
  for (const Part part : Backup::kParts) add(backup.SpansOf(part));
  for (const auto& [whose, spans] : backup.losses) add(spans);
  if (ends.size() <= count) return;
  std::ranges::sort(ends, std::greater());
  for (const Part part : Backup::kParts) {
    const Spans recorded = backup.RecordedSpans(part).Within({kEpoch, ends[count]});
    if (recorded.empty()) continue;
    const TimeRange old = recorded.Hull();
    backup.SpansOf(part).Remove(old);
    for (auto& [whose, spans] : backup.losses) {
      if (whose.second == part) spans.Remove(old);
    }
    backup.losses[{"", part}].Add(old);
  }
  std::erase_if(backup.losses, [](const auto& loss) { return loss.second.empty(); });
}

struct Attempt {
  query::v1::Answer message;
  std::string packed;
  double load = 0;  // Its size as a share of what is allowed.
};

Attempt TryToPack(Backup& backup, size_t max_bytes) {
  // Each limit may itself add a few.
  const size_t max_losses = std::min(max_bytes / kBytesPerLoss, Backup::kMaxLosses / 2);
  LimitLosses(backup, max_losses);
  LimitFinishedPods(backup, max_losses);
  LimitRanges(backup, std::min(max_bytes / kBytesPerRange, Backup::kMaxRanges / 2));
  Attempt attempt;
  Encode(backup, attempt.message);
  const auto share = [](size_t size, size_t limit) {
    return static_cast<double>(size) / static_cast<double>(std::max<size_t>(limit, 1));
  };
  attempt.load = share(attempt.message.ByteSizeLong(),
                       std::min(kMaxUnpackedBytes, max_bytes * kMaxCompressionRatio));
  if (attempt.load > 1) return attempt;
  query::Packer packer;
  packer.Add(attempt.message).IgnoreError();  // Its limits are higher.
  attempt.packed = packer.Finish().value_or("");
  attempt.load = std::max(attempt.load, share(attempt.packed.size(), max_bytes));
  return attempt;
}

// Drops about as much as the attempt was over, and at least one item.
void DropExcess(const Attempt& attempt, Backup& backup) {
  std::vector<Item> items = EventItems(backup);
  std::ranges::copy(ProfileItems(backup), std::back_inserter(items));
  double total = 0;
  for (Item& item : items) {
    const auto index = static_cast<int>(item.index);
    item.size = item.IsProfile() ? attempt.message.profiles(index).ByteSizeLong()
                                 : attempt.message.events(index).ByteSizeLong();
    total += static_cast<double>(++item.size);
  }
  // What is left compresses less well.
  constexpr double kMargin = 0.95;
  Share(std::move(items), static_cast<size_t>(total / attempt.load * kMargin), backup);
}

}  // namespace

std::string FitBackup(Backup& backup, size_t max_bytes) {
  MergeDays(backup, 1);
  Attempt attempt = TryToPack(backup, max_bytes);
  for (int step = 0; step < kCoarseningSteps && attempt.load > 1; ++step) {
    if (Coarsen(backup, step)) attempt = TryToPack(backup, max_bytes);
  }
  while (attempt.load > 1) {
    if (backup.events.empty() && backup.profiles.empty()) {
      backup = {};
      return "";
    }
    DropExcess(attempt, backup);
    attempt = TryToPack(backup, max_bytes);
  }
  return std::move(attempt.packed);
}

void LimitEvents(Backup& backup, size_t count) {
  if (backup.events.size() > count) Share(EventItems(backup), count, backup);
}

void LimitProfiles(Backup& backup, size_t count) {
  if (backup.profiles.size() > count) DropFinishedPods(backup);
  for (int days = 1; days <= kMaxMergedDays && backup.profiles.size() > count; days *= 2) {
    MergeDays(backup, days);
  }
  if (backup.profiles.size() > count) Share(ProfileItems(backup), count, backup);
}

}  // namespace cristat
