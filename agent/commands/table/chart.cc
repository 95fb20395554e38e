#include "agent/commands/table/chart.h"

#include <algorithm>
#include <cmath>

namespace cristat::table {

double ChartTop(std::span<const Value> values, Figure figure) {
  const bool is_traffic = figure == Figure::kReceiveRate || figure == Figure::kSendRate;
  double top = InfoOf(figure).unit < 1 ? 0.1 : is_traffic ? 1 << 10 : 1 << 20;
  for (const Value value : values) top = std::max(top, value.value_or(0));
  return top;
}

std::vector<std::string> Chart(std::span<const Value> values, double top, size_t height,
                               const std::vector<bool>& is_partial) {
  constexpr const char* kBars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  constexpr const char* kDottedBars[] = {" ", "⣀", "⣀", "⣤", "⣤", "⣶", "⣶", "⣿", "⣿"};
  constexpr int64_t kLevels = std::size(kBars) - 1;
  std::vector<std::string> lines(height);
  const auto highest = static_cast<double>(height * kLevels - 1);
  for (size_t i = 0; i < values.size(); ++i) {
    const Value value = values[i];
    const bool is_dotted = i < is_partial.size() && is_partial[i];
    // Zero gets the lowest bar, which tells it from a gap.
    int64_t level = value ? 1 + std::lround(std::clamp(*value / top, 0.0, 1.0) * highest) : 0;
    for (auto line = lines.rbegin(); line != lines.rend(); ++line, level -= kLevels) {
      const int64_t filled = std::clamp<int64_t>(level, 0, kLevels);
      const bool is_missing = is_dotted && !value && line == lines.rbegin();
      *line += is_missing ? "?" : is_dotted ? kDottedBars[filled] : kBars[filled];
    }
  }
  return lines;
}

}  // namespace cristat::table
