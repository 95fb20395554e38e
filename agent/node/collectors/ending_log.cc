#include "agent/node/collectors/ending_log.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/match.h"
#include "agent/base/text.h"
#include "cgroups/paths.h"

namespace cristat {
namespace {

constexpr Duration kEndingRetention = 2min;
constexpr size_t kMaxEndings = 2048;
constexpr size_t kMaxOfOneKind = 8;

template <typename Item>
void KeepLatest(std::vector<Item>& items, Item item) {
  if (items.size() == kMaxOfOneKind) items.erase(items.begin());
  items.push_back(std::move(item));
}

}  // namespace

bool EndingLog::Add(const EndingRecord& record, absl::string_view cgroup, Instant now) {
  if (!has_runtime_) return AddTo(cgroup.empty() ? "/" : cgroup, 0, record, now);
  bool has_room = true;
  // The node may itself be a container, and a container may run others.
  for (int depth = 0; cgroup.size() > 1; cgroup = cgroups::ParentOf(cgroup), ++depth) {
    const absl::string_view name = cgroups::BaseName(cgroup);
    const absl::string_view id = cgroups::ContainerIdIn(name);
    if (!id.empty() && !absl::StrContains(name, "conmon"))
      has_room &= AddTo(id, depth, record, now);
  }
  return has_room;
}

bool EndingLog::AddTo(absl::string_view key, int depth, const EndingRecord& record, Instant now) {
  if (notes_.size() >= kMaxEndings && !notes_.contains(key)) {
    // A record that is seconds old has been used, unless the runtime is slow to tell of the exit.
    const auto oldest =
        std::ranges::min_element(notes_, {}, [](const auto& it) { return it.second.changed_at; });
    if (now.mono - oldest->second.changed_at < 5s) return false;
    endings_.containers.erase(oldest->first);
    notes_.erase(oldest);
  }
  Notes& notes = notes_[key];
  Ending& ending = endings_.containers[std::string{key}];
  notes.changed_at = now.mono;
  has_changed_ = true;
  const Count bytes = record.has_bytes ? Count(record.bytes) : std::nullopt;
  // Several threads of a dying process may each report it.
  if (record.kind == kKilledBySignal) {
    std::erase_if(ending.signals, [&](const FatalSignal& it) { return it.pid == record.pid; });
    KeepLatest(ending.signals, {record.pid, record.signal});
  } else if (record.kind != kCgroupRemoved) {
    const bool is_chosen = record.kind == kChosenAsVictim;
    const auto is_same = [&](const Victim& it) { return it.process.pid == record.pid; };
    if (!is_chosen && std::ranges::any_of(ending.victims, is_same)) return true;
    const absl::string_view name(record.process_name,
                                 strnlen(record.process_name, sizeof record.process_name));
    KeepLatest(ending.victims, {++victims_,
                                now.wall,
                                {record.pid, ValidUtf8(name), bytes},
                                is_chosen ? Count(record.kills) : Count(),
                                ShortageOf(record, depth)});
  } else if (depth > 0) {
    // On v2 a cgroup may not yet have been given the last of its children's time. If crun's one
    // child has had all the processes, its count is the whole.
    ending.may_lack_cpu |= record.cpu_ns > 0 && notes.nested_cpu_ns > 0;
    notes.nested_cpu_ns = std::max<uint64_t>(notes.nested_cpu_ns, record.cpu_ns);
  } else {
    if (record.has_cpu) ending.cpu_ns = std::max<uint64_t>(record.cpu_ns, notes.nested_cpu_ns);
    if (bytes) ending.memory_peak = bytes;
    ending.removed_at = now.wall;
  }
  return true;
}

std::optional<Shortage> EndingLog::ShortageOf(const EndingRecord& record, int depth) const {
  if (record.kind != kChosenAsVictim || record.levels_to_limit == kLimitUnknown) return {};
  if (record.levels_to_limit == kNoLimitReached) return Shortage::kNode;
  if (record.levels_to_limit <= depth) return Shortage::kContainer;
  if (!has_runtime_) return std::nullopt;
  // Above the pod is the limit that kubelet sets for all pods together.
  return record.levels_to_limit == depth + 1 ? Shortage::kPod : Shortage::kNode;
}

bool EndingLog::Settle(MonoTime now) {
  absl::erase_if(notes_, [&](const auto& entry) {
    if (now - entry.second.changed_at <= kEndingRetention) return false;
    endings_.containers.erase(entry.first);
    return has_changed_ = true;
  });
  return std::exchange(has_changed_, false);
}

}  // namespace cristat
