#pragma once

#include <cstdint>
#include <string>

namespace cristat::check {

enum class Verdict : uint8_t {
  kOk,
  kSkipped,
  kWarning,  // cristat works, with less than it could have
  kFailure,  // figures would be missing or wrong
};

struct Finding {
  Verdict verdict = Verdict::kOk;
  std::string seen;
  std::string advice;  // what to do about it
};

}  // namespace cristat::check
