#include "agent/history/backup_coarsening.h"

#include <algorithm>

namespace cristat {
namespace {

WallTime NewestTime(const Backup& backup) {
  WallTime newest;
  for (const Event& event : backup.events) newest = std::max(newest, event.time);
  for (const auto& [key, profile] : backup.profiles) {
    newest = std::max(newest, profile.Range().until);
  }
  return newest;
}

// Moves the counts of each `width` buckets to the highest of them that has any.
bool RoundUp(Histogram& histogram, uint32_t width) {
  Histogram rounded{.growth = histogram.growth};
  uint64_t sum = 0;
  for (auto next = histogram.counts.begin(); next != histogram.counts.end();) {
    const auto [bucket, count] = *next++;
    sum += count;
    if (next == histogram.counts.end() || next->first / width != bucket / width) {
      rounded.counts[bucket] = std::exchange(sum, 0);
    }
  }
  std::swap(histogram, rounded);
  return histogram.counts.size() != rounded.counts.size();
}

// Rounds up by about `percent`. The peaks of memory stay exact: advice rises with their spread, so
// rounding either way could lower it.
bool RoundHistograms(Backup& backup, uint32_t percent) {
  bool has_changed = false;
  for (auto& [key, profile] : backup.profiles) {
    for (Phase* phase : {&profile.start_up, &profile.steady}) {
      has_changed |= RoundUp(phase->cpu_means, percent);
      // These two are only shown, and have buckets of 5%.
      has_changed |= RoundUp(phase->cpu_seconds, percent / 2);
      has_changed |= RoundUp(phase->memory_seconds, percent / 2);
    }
    // A CronJob's history includes the time between its runs anyway.
    if (key.kind == "CronJob" && profile.spans.size() > 1) {
      profile.spans = {profile.Range()};
      has_changed = true;
    }
  }
  return has_changed;
}

// Other labels stay, or a selector would miss events that the spans promise.
bool IsHashLabel(const Labels::value_type& label) {
  constexpr absl::string_view kNames[] = {"pod-template-hash", "controller-revision-hash",
                                          "controller-uid", "batch.kubernetes.io/controller-uid"};
  return std::ranges::count(kNames, label.first) > 0;
}

// An event's message still names the process that caused it.
bool TrimOldEvents(Backup& backup) {
  const WallTime until = NewestTime(backup) - 24h;
  bool has_changed = false;
  for (Event& event : backup.events) {
    if (event.time > until) continue;
    has_changed |= std::erase_if(event.pod_labels, IsHashLabel) > 0 || event.processes.size() > 1;
    if (event.processes.size() > 1) event.processes.resize(1);
  }
  return has_changed;
}

}  // namespace

bool MergeDays(Backup& backup, int days) {
  using Entry = std::pair<ProfileKey, Profile>;
  // A node's day may reach a little into the next, by as much as its clock is off.
  const auto middle = [](const Entry& entry) {
    const TimeRange range = entry.second.Range();
    return range.since + (range.until - range.since) / 2;
  };
  std::vector<Entry*> sorted;
  sorted.reserve(backup.profiles.size());
  for (Entry& entry : backup.profiles) sorted.push_back(&entry);
  std::ranges::sort(sorted, [&](const Entry* a, const Entry* b) {
    const auto order = a->first <=> b->first;
    return std::is_neq(order) ? std::is_lt(order)
                              : std::pair(middle(*a), a) < std::pair(middle(*b), b);
  });
  std::vector<Entry> merged;
  WallTime last_run;
  for (Entry* entry : sorted) {
    const WallTime run = Floor(middle(*entry), days * 24h);
    if (std::exchange(last_run, run) == run && !merged.empty() &&
        merged.back().first == entry->first) {
      merged.back().second.Add(entry->second);
    } else {
      merged.push_back(std::move(*entry));
    }
  }
  std::swap(backup.profiles, merged);
  return backup.profiles.size() != merged.size();
}

bool DropFinishedPods(Backup& backup) {
  const WallTime until = NewestTime(backup) - 2 * kSummaryStep;
  const auto is_finished = [&](const std::pair<ProfileKey, Profile>& entry) {
    const auto& [key, profile] = entry;
    return key.kind == "Pod" && !profile.MayHaveBeenKilled() && profile.Range().until < until;
  };
  for (const auto& entry : backup.profiles) {
    if (is_finished(entry)) backup.AddFinishedPod(entry.first.namespace_name, entry.second.Range());
  }
  return std::erase_if(backup.profiles, is_finished) > 0;
}

bool Coarsen(Backup& backup, int step) {
  if (step == 0) {
    const bool has_changed = RoundHistograms(backup, 4);
    return DropFinishedPods(backup) || has_changed;
  }
  if (step == 1) {
    const bool has_changed = TrimOldEvents(backup);
    return MergeDays(backup, 2) || has_changed;
  }
  if (step == 2) return MergeDays(backup, 4);
  return step == 3 ? RoundHistograms(backup, 8) : MergeDays(backup, kMaxMergedDays);
}

}  // namespace cristat
