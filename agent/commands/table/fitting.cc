#include "agent/commands/table/fitting.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace cristat::table {

std::optional<size_t> OutputWidth() {
  constexpr size_t kNarrowest = 40;
  size_t width = 0;
  if (!absl::SimpleAtoi(absl::NullSafeStringView(std::getenv("COLUMNS")), &width) || width == 0) {
    winsize size{};
    width = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
  }
  return width > 0 ? std::optional(std::max(width, kNarrowest)) : std::nullopt;
}

std::string Wrapped(absl::string_view text, size_t indent, size_t width) {
  std::string lines;
  size_t column = 0;
  for (const absl::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    if (column > 0 && column + 1 + word.size() > width) {
      lines += '\n';
      column = 0;
    }
    const size_t space = column == 0 ? indent : 1;
    absl::StrAppend(&lines, std::string(space, ' '), word);
    column += space + word.size();
  }
  return lines + "\n";
}

std::vector<size_t> ColumnsThatFit(const std::vector<size_t>& widths,
                                   const std::vector<size_t>& by_rank, size_t room) {
  std::vector<size_t> kept;
  for (const size_t column : by_rank) {
    if (widths[column] + 2 > room || std::ranges::count(kept, column) > 0) continue;
    room -= widths[column] + 2;
    kept.push_back(column);
  }
  std::ranges::sort(kept);
  return kept;
}

}  // namespace cristat::table
