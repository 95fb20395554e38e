#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/base/faults.h"
#include "agent/model/samples.h"

namespace cristat {

// Calls statfs, which blocks while a network filesystem's server is down.
std::optional<Space> MeasureSpace(const std::string& path);

// Calls statfs on helper threads, so that a hung mount costs only its own values and one blocked
// thread. Not thread-safe.
class SpaceReader {
 public:
  using Measure = std::function<std::optional<Space>(const std::string&)>;

  explicit SpaceReader(Measure measure = MeasureSpace);
  ~SpaceReader();

  // Measures each path whose previous call has returned, and forgets paths that are not listed. A
  // call that is still blocked is a fault.
  void Refresh(const std::vector<std::string>& paths, Faults& faults);

  // Returns the latest answer, however late it came.
  std::optional<Sample<Space>> Find(const std::string& path) const;

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;  // Helpers may outlive this object.
};

}  // namespace cristat
