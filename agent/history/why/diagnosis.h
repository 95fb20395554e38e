#pragma once

#include <string>
#include <vector>

#include "agent/history/why/incident.h"
#include "agent/history/why/sources.h"

// Says what went wrong with some pods or a node, and why. docs/why.md has the rules.
namespace cristat::why {

inline constexpr Duration kDefaultRange = 1h;

struct Question {
  Scope scope;
  TimeRange range;
  Duration start_up{};
  WallTime now;
};

struct Diagnosis {
  enum class Verdict : uint8_t {
    kProblems,
    kHealthy,
    kPartial,  // Nothing was wrong in the time that is covered, and some is not.
    kAbsent,   // No such pod ran.
    kNotCovered,
  };

  Verdict verdict = Verdict::kNotCovered;
  TimeRange range;                  // What was asked for, as far as anything is recorded.
  std::vector<Incident> incidents;  // Problems first, and then the latest first.
  std::vector<std::string> notes;
  std::vector<Gap> gaps;
};

absl::StatusOr<Diagnosis> Diagnose(const Question& question, Sources& sources);

// Adds the members to the object that is open.
void WriteDiagnosis(const Diagnosis& diagnosis, JsonWriter& json);

}  // namespace cristat::why
