#include "agent/commands/top/timeline.h"

#include <algorithm>

#include "agent/history/group_totals.h"

namespace cristat::top {

void Timeline::Add(const Moment& moment) {
  if (moment.time <= end_) points_.clear();
  end_ = moment.end;
  for (const Row& row : history::WithGroups(moment).rows) {
    Point& point =
        points_[row.entity->key].emplace_back(Point{moment.time, moment.end, row.is_partial});
    std::ranges::transform(kCharted, point.values.begin(), [&](Figure figure) {
      const bool has_peak = InfoOf(figure).over_time == FigureInfo::kMean;
      return static_cast<float>((has_peak ? row.Peak(figure) : row.figures[figure]).value_or(-1));
    });
  }
  for (auto& [key, points] : points_) {
    while (!points.empty() && end_ - points.front().end >= kSpan) points.pop_front();
  }
  absl::erase_if(points_, [](const auto& entry) { return entry.second.empty(); });
}

Duration Timeline::SpanOf(const std::string& key) const {
  const auto found = points_.find(key);
  return found == points_.end() ? kSpan : end_ - found->second.front().time + 1s;
}

Value Timeline::Last(const std::string& key, Figure figure) const {
  const auto found = points_.find(key);
  if (found == points_.end()) return std::nullopt;
  const std::deque<Point>& points = found->second;
  const size_t index = IndexOf(figure);
  const auto known = std::find_if(points.rbegin(), points.rend(),
                                  [index](const Point& point) { return point.values[index] >= 0; });
  return known == points.rend() ? Value() : known->values[index];
}

std::optional<size_t> Timeline::BarOf(WallTime time, Duration span, size_t count) const {
  if (time > end_ || end_ - time >= span || count == 0) return std::nullopt;
  return count - 1 - (end_ - time) * count / span;
}

std::vector<Value> Timeline::Values(const std::string& key, Figure figure, Duration span,
                                    size_t count) const {
  std::vector<Value> values(count);
  const auto found = points_.find(key);
  if (found == points_.end()) return values;
  const size_t index = IndexOf(figure);
  for (const Point& point : found->second) {
    const std::optional<size_t> last = BarOf(point.end, span, count);
    if (!last || point.values[index] < 0) continue;
    for (size_t i = BarOf(point.time, span, count).value_or(0); i <= *last; ++i) {
      values[i] = std::max(values[i], Value(point.values[index]));
    }
  }
  return values;
}

std::vector<bool> Timeline::PartialBars(const std::string& key, Duration span, size_t count) const {
  std::vector<bool> is_partial(count);
  const auto found = points_.find(key);
  if (found == points_.end()) return is_partial;
  for (const Point& point : found->second) {
    const std::optional<size_t> last = BarOf(point.end, span, count);
    if (!last || !point.is_partial) continue;
    for (size_t i = BarOf(point.time, span, count).value_or(0); i <= *last; ++i)
      is_partial[i] = true;
  }
  return is_partial;
}

}  // namespace cristat::top
