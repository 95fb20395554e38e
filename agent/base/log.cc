#include "agent/base/log.h"

#include <poll.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <string>

#include "absl/strings/str_cat.h"
#include "agent/base/text.h"

namespace cristat {

void Log(absl::string_view message) {
  // A pipe that polls as writable takes this much without blocking.
  const std::string line =
      ValidUtf8(("cristat: " + Printable(message)).substr(0, PIPE_BUF - 16)) + "\n";
  if (pollfd output{STDERR_FILENO, POLLOUT}; poll(&output, 1, 0) == 0) return;
  std::fwrite(line.data(), 1, line.size(), stderr);
}

void FaultLog::Failed(absl::string_view subject, absl::string_view cause) {
  if (!failed_at_) Log(absl::StrCat(subject, ": ", cause));
  failed_at_ = MonoNow();
}

void FaultLog::Succeeded(absl::string_view subject) {
  if (!failed_at_ || MonoNow() - *failed_at_ < recovery_) return;
  Log(absl::StrCat(subject, ": working again"));
  failed_at_.reset();
}

}  // namespace cristat
