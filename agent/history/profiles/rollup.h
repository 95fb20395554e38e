#pragma once

#include <optional>
#include <vector>

#include "agent/history/backup.h"
#include "agent/history/profiles/usage_profiler.h"

namespace cristat::history {

// Rollups and backups are made for this length of the start-up phase, which is that of `recommend`
// without --start-up.
inline constexpr Duration kDefaultStartUp = 2min;

// All that profiles and backups need of an hour or a day of consecutive summaries, so that a query
// need not read those. RollupWriter stores rollups beside the summaries.
struct Rollup {
  // With more, a rollup would take too much memory, so its summaries or its hours are read.
  static constexpr size_t kMaxProfiles = 5000;
  static constexpr size_t kMaxStays = 20'000;
  // Those beyond this are dropped as for a backup. Profiles count every OOM kill all the same.
  static constexpr size_t kMaxEvents = 2048;

  // Consecutive summaries in which a container was seen, and neither restarted nor killed.
  struct Stay {
    Sighting last;
    uint32_t first = 0;  // Index into `summaries`.
    uint32_t end = 0;    // One past the last.
  };

  // The first second of the summary before, if there was one. The rollup holds only for a reader
  // that has just had that one, since counters rise between two summaries too.
  std::optional<WallTime> previous;

  std::vector<Moment> summaries;  // Without their rows.
  std::vector<Stay> stays;        // Sorted by `first`.
  Profiles usage;
  Profiles kills;  // Those that have events.
  Backup events;   // Has no profiles.

  bool IsTooLarge() const {
    return usage.size() + kills.size() > kMaxProfiles || stays.size() > kMaxStays;
  }

  // Appends the rollup that follows this one.
  void Add(Rollup next);

  // Adds `offset` to every time.
  void Shift(Duration offset);
};

// Makes the rollups of single summaries, one after the other. One thread uses it.
class RollupMaker {
 public:
  // The result for the first summary holds only if no other came before it.
  Rollup Make(const Moment& summary, std::vector<Event> events);

 private:
  UsageProfiler usage_{{}, kDefaultStartUp};
  std::optional<WallTime> previous_;
};

}  // namespace cristat::history
