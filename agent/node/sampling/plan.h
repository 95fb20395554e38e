#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/base/clock.h"

namespace cristat {

// A collector's name and default schedule.
struct Subsystem {
  enum Trait : uint8_t {
    kEssential = 1,  // CRI stats calls are not answered without its samples.
    kExpedited = 2,  // A CRI stats call brings its next sweep forward: see Scheduler::Expedite.
    kInternal = 4,   // Not named by --period or --disable-metrics.
    kIndependentPeriod = 8,  // May run more often than the subsystem that it follows.
    kUrgent = 16,            // Events wait for it, so a slow sweep is not followed by a long pause.
  };

  const char* name;
  Duration period;
  // The name of a parent subsystem, or null. This one is off whenever its parent is, and by default
  // runs no more often.
  const char* follows = nullptr;
  uint8_t traits = 0;
};

// Which subsystems run and how often, as --period and --disable-metrics say.
struct Plan {
  // `all` lists each subsystem before those that follow it. `periods` holds lists such as
  // "cpu=1s,disk=off", in which a later item wins, and `disabled` holds lists of groups. An error
  // names the flag and the item.
  static absl::StatusOr<Plan> Parse(std::span<const Subsystem> all,
                                    const std::vector<std::string>& periods,
                                    const std::vector<std::string>& disabled);

  // Returns a text such as "cpu=1s, memory=1s".
  static std::string DescribeDefaults(std::span<const Subsystem> all);

  // Returns nullopt if the subsystem is off.
  std::optional<Duration> PeriodOf(absl::string_view name) const;

  std::vector<Subsystem> subsystems;  // Those that are on.
  bool has_essentials = true;         // Every kEssential subsystem is on.
  bool peaks = true;
  bool reservation = true;

  // Disabled groups of series that have no collector of their own, so only the views leave them
  // out.
  std::vector<std::string> hidden_groups;
};

}  // namespace cristat
