#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/model/moment.h"

namespace cristat::table {

// A column for one of the applications' own metrics.
struct AppColumn {
  std::string name;

  // Returns a text such as "HTTP_REQUESTS/s".
  std::string Heading() const;
  std::string Text(const Row& row) const;
};

// Finds the metrics that a table has room for: those that the most rows have.
class AppColumnChooser {
 public:
  void Add(const Row& row);
  std::vector<AppColumn> Choose() const;

 private:
  std::map<std::string, size_t> counts_;
};

}  // namespace cristat::table
