#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/collectors/collector.h"

namespace cristat {

struct Registration {
  enum Trait : uint8_t {
    kEssential = 1,  // no stats call is answered without it
    kHurried = 2,    // a CRI stats call brings its next sweep forward
    kInternal = 4,   // users do not set its period
  };

  const char* name;
  CollectorFactory* make;
  Duration period;
  // If set, it is off whenever that subsystem is, and never runs more often.
  const char* follows = nullptr;
  uint8_t traits = 0;
};

// Which collectors run, and how often.
class Plan {
 public:
  struct Entry {
    const Registration* collector;
    Duration period;
  };

  // `periods` holds lists such as "cpu=1s,disk=off", of which a later item wins, and `disabled`
  // lists of groups. An error names the flag and the item.
  static absl::StatusOr<Plan> Parse(const std::vector<std::string>& periods,
                                    const std::vector<std::string>& disabled);

  // "cpu=1s,memory=1s,..."
  static std::string DescribeDefaults();

  const std::vector<Entry>& entries() const { return entries_; }
  bool peaks() const { return peaks_; }
  bool reservation() const { return reservation_; }

  // Absent if that subsystem is off.
  std::optional<Duration> PeriodOf(absl::string_view name) const;

  // Whether all that a CRI stats call needs is collected.
  bool HasEssentials() const;

 private:
  std::vector<Entry> entries_;
  bool peaks_ = true;
  bool reservation_ = true;
};

}  // namespace cristat
