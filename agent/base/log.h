#pragma once

#include <optional>

#include "absl/strings/string_view.h"
#include "agent/base/clock.h"

namespace cristat {

// Writes one line to standard error. Control characters are escaped, so a message may carry
// users' text. If the log's reader has stalled the line is dropped, so that no call waits for it.
// Any thread may call.
void Log(absl::string_view message);

// Logs a fault when it begins and when it ends, however often it is seen in between. Not
// thread-safe.
class FaultLog {
 public:
  FaultLog() = default;
  // A fault that comes and goes counts as one, until it has stayed away for `recovery`.
  explicit FaultLog(Duration recovery) : recovery_(recovery) {}

  void Failed(absl::string_view subject, absl::string_view cause);
  void Succeeded(absl::string_view subject);

 private:
  Duration recovery_{};
  std::optional<MonoTime> failed_at_;
};

// A fault counts as over once it has stayed away for this long. The manual promises it.
inline constexpr Duration kRecoveryTime = 1min;

}  // namespace cristat
