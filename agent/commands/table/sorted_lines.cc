#include "agent/commands/table/sorted_lines.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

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

void SortedLines::Print(const std::vector<Cells>& first_lines, size_t last_number,
                        std::ostream& out) const {
  const auto for_each_line = [&](const auto& visit) {
    for (const Cells& line : first_lines) visit(line);
    for (const Entry& entry : entries_) {
      for (const absl::string_view line : absl::StrSplit(entry.text, '\n', absl::SkipEmpty())) {
        visit(absl::StrSplit(line, '\t'));
      }
    }
  };
  std::vector<size_t> widths;
  for_each_line([&](const Cells& line) { FitColumns(line, widths); });
  for_each_line([&](const Cells& line) { out << TableLine(line, widths, last_number); });
}

}  // namespace cristat::table
