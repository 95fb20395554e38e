#include "agent/top/history.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace cristat::top {
namespace {

constexpr Duration kSpan = std::chrono::minutes(1);
constexpr const char* kBars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};

}  // namespace

void History::Add(const Frame& frame, MonoTime now) {
  now_ = now;
  Add(Arrange(frame, {}));
  if (!frame.is_standalone) {
    for (const Item& item : Arrange(frame, {.fold = Fold::kNamespace}).children) Add(item);
  }
  for (auto& [path, points] : points_) {
    while (!points.empty() && now - points.front().time >= kSpan) points.pop_front();
  }
  std::erase_if(points_, [](const auto& entry) { return entry.second.empty(); });
}

void History::Add(const Item& item) {
  if (const Value cores = FindColumn("cpu")->value(item); cores >= 0) {
    points_[item.path].push_back({now_, *cores});
  }
  for (const Item& child : item.children) Add(child);
}

std::string History::Sparkline(const std::string& path, size_t width) const {
  std::vector<Value> cells(width);
  double highest = 0.1;
  if (const auto found = points_.find(path); found != points_.end() && width > 0) {
    for (const auto [time, cores] : found->second) {
      Value& cell = cells[width - 1 - (now_ - time) * width / kSpan];
      cell = std::max(cell, Value(cores));
      highest = std::max(highest, cores);
    }
  }
  std::string line;
  for (const Value& cell : cells) {
    line += cell ? kBars[std::lround(*cell / highest * (std::size(kBars) - 1))] : " ";
  }
  return line;
}

}  // namespace cristat::top
