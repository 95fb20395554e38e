#include "agent/base/log.h"

#include <cstdio>
#include <string>

#include "agent/base/text.h"

namespace cristat {

void Log(std::string_view message) {
  const std::string line = "cristat: " + Printable(message) + "\n";
  std::fwrite(line.data(), 1, line.size(), stderr);
}

void FaultLog::Failed(std::string_view subject, std::string_view cause) {
  if (!failing_) Log(std::string(subject).append(": ").append(cause));
  failing_ = true;
}

void FaultLog::Succeeded(std::string_view subject) {
  if (failing_) Log(std::string(subject).append(": working again"));
  failing_ = false;
}

}  // namespace cristat
