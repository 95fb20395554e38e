#pragma once

#include <cstdint>
#include <string>

namespace cristat {

// The result of one of the checks of `cristat check`.
struct Finding {
  enum class Verdict : uint8_t {
    kOk,
    kSkipped,
    kWarning,  // cristat works, but with fewer metrics than it could have.
    kFailure,  // Metrics would be missing or wrong.
  };

  Verdict verdict = Verdict::kOk;
  std::string detail;
  std::string advice;  // What to do about a warning or a failure.
};

// As JSON has them, in the order of Finding::Verdict.
inline constexpr const char* kVerdictNames[] = {"ok", "skip", "warn", "fail"};

}  // namespace cristat
