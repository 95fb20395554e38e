#pragma once

#include <map>
#include <string>

#include "agent/model/moment.h"

namespace cristat::history {

// Adds up the AppFigures of rows: those of one row over time, or those of a group's members.
class AppSums {
 public:
  void Add(const Row& row);

  // Returns the mean and the peak over the seconds in which each figure was known.
  AppFigures OverTime() const;

  // Sets a group's figures, and keeps the peaks that it has. `seconds` are those of its row.
  void OverMembers(double seconds, AppFigures& figures) const;

 private:
  struct Sum {
    double total = 0;  // Each value counts once for each of its seconds.
    double known_seconds = 0;
    double unknown_seconds = 0;
    Value peak;
    bool lacks_peak = false;  // One is unknown, and may have been the highest.
  };

  std::map<std::string, Sum> sums_;
};

}  // namespace cristat::history
