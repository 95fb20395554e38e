#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/base/faults.h"
#include "agent/model/samples.h"

namespace cristat {

// Calls statfs, which does not return while a network filesystem's server is gone.
std::optional<Space> MeasureSpace(const std::string& path);

// Measures filesystems on helper threads, so that one that hangs costs only its own values and one
// waiting thread. Only one thread may call.
class SpaceReader {
 public:
  using Measure = std::function<std::optional<Space>(const std::string&)>;

  explicit SpaceReader(Measure measure = MeasureSpace);
  ~SpaceReader();

  // Measures each path that is not still being measured, and forgets all other paths.
  // A call that has not returned is a fault.
  void Refresh(const std::vector<std::string>& paths, Faults& faults);

  // Returns the latest answer, however late it came.
  std::optional<Sample<Space>> Find(const std::string& path) const;

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;  // Helpers may outlive this object.
};

}  // namespace cristat
