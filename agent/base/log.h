#pragma once

#include "absl/strings/string_view.h"

namespace cristat {

// Writes one line to standard error. Control characters are escaped, so a message may carry
// users' text. If the log's reader has stalled the line is dropped, so that no call waits for it.
// Any thread may call.
void Log(absl::string_view message);

// Logs a fault when it begins and when it ends, however often it is seen in between.
// Not thread-safe.
class FaultLog {
 public:
  void Failed(absl::string_view subject, absl::string_view cause);
  void Succeeded(absl::string_view subject);

 private:
  bool failing_ = false;
};

}  // namespace cristat
