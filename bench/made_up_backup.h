#pragma once

#include <cmath>
#include <random>

#include "absl/strings/str_cat.h"
#include "agent/history/backup.h"

// Profiles and backups as varied, and so as large, as those of real containers. Simulated agents
// answer with them.
namespace cristat::bench {

// Returns the profile of one container that ran all through the range. For PROFILES, set its
// `pods`.
inline Profile MadeUpProfile(const ProfileKey& key, TimeRange range, std::mt19937& random) {
  const size_t hash = std::hash<std::string>()(key.workload);
  const double cores = 0.01 * static_cast<double>(1 + hash % 50);
  const double bytes = static_cast<double>(32 + hash % 500) * (1 << 20);
  const auto seconds = static_cast<uint64_t>((range.until - range.since) / 1s + 1);
  Profile profile{.steady = {.seconds = seconds},
                  .spans = {range},
                  .settings = {2 * cores, {}, 2 * bytes, 4 * bytes},
                  .newest_created_at = range.since,
                  .high_water_seconds = seconds};
  // CPU use varies by a factor of three or so, and memory by a tenth.
  std::lognormal_distribution<double> cpu(std::log(cores / InfoOf(Figure::kCpu).unit), 0.3);
  std::lognormal_distribution<double> pages(std::log(bytes / InfoOf(Figure::kWorkingSet).unit),
                                            0.03);
  Phase& phase = profile.steady;
  const uint64_t steps = std::clamp<uint64_t>(seconds / 300, 1, 288);
  for (uint64_t step = 0; step < steps; ++step) {
    const uint64_t length = seconds / steps + (step == 0 ? seconds % steps : 0);
    const double mean = cpu(random);
    const double peak = pages(random);
    const uint64_t burst = random() % (length / 2 + 1);
    phase.cpu_means.Add(mean, length);
    phase.cpu_seconds.Add(mean * 2, burst);
    phase.cpu_seconds.Add(mean / 2, length - burst);
    phase.memory_seconds.Add(peak, length);
    phase.memory_peaks.Add(peak, length);
    phase.unreclaimable_peaks.Add(peak * 0.8, length);
    phase.cpu_peak =
        std::max(phase.cpu_peak, Value(std::round(mean * 2) * InfoOf(Figure::kCpu).unit));
    phase.memory_peak =
        std::max(phase.memory_peak, Value(std::round(peak) * InfoOf(Figure::kWorkingSet).unit));
  }
  profile.high_water = phase.unreclaimable_peak = phase.memory_peak;
  return profile;
}

// Each container has a profile for each UTC day, and crashes about once in five days. Give the
// result to FitBackup.
inline Backup MadeUpBackup(const std::vector<ProfileKey>& keys, TimeRange range, uint32_t seed) {
  std::mt19937 random(seed);
  Backup backup{
      .event_spans = Spans(range), .profile_spans = Spans(range), .oom_kill_spans = Spans(range)};
  for (const ProfileKey& key : keys) {
    for (WallTime day = Floor(range.since, 24h); day <= range.until; day += 24h) {
      const TimeRange part = range.Within({day, day + 24h - 1s});
      backup.profiles.emplace_back(key, MadeUpProfile(key, part, random));
      const WallTime time = part.since + random() % (5 * 86'400) * 1s;
      if (time > part.until) continue;
      backup.events.push_back({.time = time,
                               .kind = EventKind::kExit,
                               .namespace_name = key.namespace_name,
                               .pod = key.workload,
                               .pod_uid = absl::StrCat(absl::Hex(random()), absl::Hex(random())),
                               .container = key.container,
                               .pod_labels = {{"app", key.workload}},
                               .message = "exited with code 1",
                               .figures = {{EventFigure::kExitCode, 1}},
                               .workload = {key.kind, key.workload},
                               .namespace_uid = key.namespace_uid});
    }
  }
  return backup;
}

}  // namespace cristat::bench
