#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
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

  // Returns the width of what Print would print.
  size_t Width(const std::vector<Cells>& first_lines) const;

  // Like Print, with as many of the columns `by_rank` as fit. A container has only its own name,
  // and a name that is too long gets a line to itself.
  void PrintFitted(const std::vector<Cells>& first_lines, size_t last_number,
                   const std::vector<size_t>& by_rank, size_t width, std::ostream& out) const;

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

  void ForEachLine(const std::vector<Cells>& first_lines,
                   absl::FunctionRef<void(const Cells&)> visit) const;
  std::vector<size_t> Widths(const std::vector<Cells>& first_lines) const;

  const ViewOptions& view_;
  std::vector<Entry> entries_;
  size_t lines_ = 0;
  size_t left_out_ = 0;
  std::optional<Entry> first_left_out_;
};

}  // namespace cristat::table
