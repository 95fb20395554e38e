#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/base/clock.h"

namespace cristat {

// Names a collector, and says when it runs.
struct Subsystem {
  enum Trait : uint8_t {
    kEssential = 1,  // No stats call is answered without it.
    kExpedited = 2,  // A CRI stats call brings its next sweep forward.
    kInternal = 4,   // Users do not set its period.
    kOwnPace = 8,    // It may run more often than the subsystem that it follows.
  };

  const char* name;
  Duration period;
  // If this names another subsystem, it is off whenever that one is, and never runs more often.
  const char* follows = nullptr;
  uint8_t traits = 0;
};

// The subsystems that run, each with the period that the flags give it.
class Plan {
 public:
  // `all` lists each subsystem before those that follow it. `periods` holds lists such as
  // "cpu=1s,disk=off", in which a later item wins, and `disabled` holds lists of groups. An error
  // names the flag and the item.
  static absl::StatusOr<Plan> Parse(std::span<const Subsystem> all,
                                    const std::vector<std::string>& periods,
                                    const std::vector<std::string>& disabled);

  // Returns a text such as "cpu=1s, memory=1s".
  static std::string DescribeDefaults(std::span<const Subsystem> all);

  const std::vector<Subsystem>& subsystems() const { return subsystems_; }
  bool peaks() const { return peaks_; }
  bool reservation() const { return reservation_; }

  // These groups of series are switched off, although their values are read along with others.
  const std::vector<std::string>& hidden_groups() const { return hidden_groups_; }

  // Returns whether all that a CRI stats call needs is collected.
  bool has_essentials() const { return has_essentials_; }

  // The period is absent if that subsystem is off.
  std::optional<Duration> PeriodOf(absl::string_view name) const;

 private:
  std::vector<Subsystem> subsystems_;
  std::vector<std::string> hidden_groups_;
  bool peaks_ = true;
  bool reservation_ = true;
  bool has_essentials_ = true;
};

}  // namespace cristat
