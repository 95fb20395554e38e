#include "agent/base/log.h"

#include <cstdio>
#include <string>

#include "absl/strings/str_cat.h"
#include "agent/base/text.h"

namespace cristat {

void Log(absl::string_view message) {
  const std::string line = "cristat: " + Printable(message) + "\n";
  std::fwrite(line.data(), 1, line.size(), stderr);
}

void FaultLog::Failed(absl::string_view subject, absl::string_view cause) {
  if (!failing_) Log(absl::StrCat(subject, ": ", cause));
  failing_ = true;
}

void FaultLog::Succeeded(absl::string_view subject) {
  if (failing_) Log(absl::StrCat(subject, ": working again"));
  failing_ = false;
}

}  // namespace cristat
