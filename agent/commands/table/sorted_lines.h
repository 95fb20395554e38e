#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "agent/commands/table/arrange.h"
#include "agent/commands/table/report.h"

namespace cristat::table {

// Holds the lines of a long table as text, which takes a tenth of what their rows would. Past a
// limit it keeps only the items that sort first.
class SortedLines {
 public:
  static constexpr size_t kMaxLines = 100'000;

  explicit SortedLines(const ViewOptions& view) : view_(view) {}

  // `lines` are those of the item and of all below it. No cell may hold a tab or a line break.
  void Add(const Item& item, const std::vector<Cells>& lines);

  // Sorts the items, and returns how many have been left out.
  size_t Finish();

  // Prints `first_lines` and then the rest, in the columns of Tabulate.
  void Print(const std::vector<Cells>& first_lines, size_t last_number, std::ostream& out) const;

 private:
  struct Entry {
    Value sorted;
    std::string path;
    std::string text;
    size_t lines;
  };

  bool IsBefore(const Entry& a, const Entry& b) const {
    return IsListedBefore(view_, {a.sorted, a.path}, {b.sorted, b.path});
  }

  const ViewOptions& view_;
  std::vector<Entry> entries_;
  size_t lines_ = 0;
  size_t left_out_ = 0;
  std::optional<Entry> first_left_out_;
};

}  // namespace cristat::table
