#include "agent/commands/table/sorted_lines.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "agent/commands/table/fitting.h"

namespace cristat::table {

void SortedLines::Add(const Item& item, const std::vector<Cells>& lines) {
  Entry entry{view_.SortedValue(item.row), item.path, "", lines.size()};
  if (first_left_out_ && IsBefore(*first_left_out_, entry)) {
    ++left_out_;
    return;
  }
  for (const Cells& line : lines) absl::StrAppend(&entry.text, absl::StrJoin(line, "\t"), "\n");
  entry.text.shrink_to_fit();
  entries_.push_back(std::move(entry));
  lines_ += lines.size();
  if (lines_ > kMaxLines + kMaxLines / 10) Finish();
}

size_t SortedLines::Finish() {
  std::ranges::sort(entries_, [this](const Entry& a, const Entry& b) { return IsBefore(a, b); });
  for (; lines_ > kMaxLines; entries_.pop_back(), ++left_out_) {
    lines_ -= entries_.back().lines;
    first_left_out_ = std::move(entries_.back());
  }
  return left_out_;
}

void SortedLines::ForEachLine(const std::vector<Cells>& first_lines,
                              absl::FunctionRef<void(const Cells&)> visit) const {
  for (const Cells& line : first_lines) visit(line);
  for (const Entry& entry : entries_) {
    for (const absl::string_view line : absl::StrSplit(entry.text, '\n', absl::SkipEmpty())) {
      visit(absl::StrSplit(line, '\t'));
    }
  }
}

std::vector<size_t> SortedLines::Widths(const std::vector<Cells>& first_lines) const {
  std::vector<size_t> widths;
  ForEachLine(first_lines, [&](const Cells& line) { FitColumns(line, widths); });
  return widths;
}

void SortedLines::Print(const std::vector<Cells>& first_lines, size_t last_number,
                        std::ostream& out) const {
  const std::vector<size_t> widths = Widths(first_lines);
  ForEachLine(first_lines, [&](const Cells& line) { out << TableLine(line, widths, last_number); });
}

size_t SortedLines::Width(const std::vector<Cells>& first_lines) const {
  const std::vector<size_t> widths = Widths(first_lines);
  return std::accumulate(widths.begin(), widths.end(), 2 * (widths.size() - 1));
}

void SortedLines::PrintFitted(const std::vector<Cells>& first_lines, size_t last_number,
                              const std::vector<size_t>& by_rank, size_t width,
                              std::ostream& out) const {
  const std::vector<size_t> all = Widths(first_lines);
  const std::vector<size_t> kept =
      ColumnsThatFit(all, by_rank, width - std::min(all[0], width * 3 / 10));
  std::vector<size_t> widths = {width};
  for (const size_t column : kept) {
    widths.push_back(all[column]);
    widths[0] -= all[column] + 2;
  }
  widths[0] = std::min(widths[0], all[0]);
  const size_t numbers = std::ranges::upper_bound(kept, last_number) - kept.begin();
  std::string parent;
  ForEachLine(first_lines, [&](const Cells& line) {
    const bool is_child = line[0].starts_with(parent + "/") && !parent.empty();
    Cells cells = {is_child ? "  " + line[0].substr(parent.size() + 1) : parent = line[0]};
    if (cells[0].size() > widths[0]) out << std::exchange(cells[0], "") << "\n";
    for (const size_t column : kept) cells.push_back(column < line.size() ? line[column] : "");
    out << TableLine(cells, widths, numbers);
  });
}

}  // namespace cristat::table
