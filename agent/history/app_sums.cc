#include "agent/history/app_sums.h"

#include <algorithm>
#include <cmath>

#include "agent/history/group_totals.h"

namespace cristat::history {
namespace {

double AsRecorded(double value) { return std::round(value * 1000) / 1000; }

}  // namespace

void AppSums::Add(const Row& row) {
  const double seconds = row.stats ? std::max(row.stats->seconds, 1U) : 1;
  for (const AppFigure& figure : row.app) {
    if (sums_.size() == kMaxAppFigures && !sums_.contains(figure.name)) continue;
    Sum& sum = sums_[figure.name];
    (figure.value ? sum.known_seconds : sum.unknown_seconds) += seconds;
    sum.total += figure.value.value_or(0) * seconds;
    const Value peak = row.stats ? figure.peak : figure.value;
    sum.peak = std::max(sum.peak, peak);
    sum.lacks_peak |= figure.value && !peak;
  }
}

AppFigures AppSums::OverTime() const {
  AppFigures figures;
  for (const auto& [name, sum] : sums_) {
    figures.push_back({name,
                       sum.known_seconds > 0 ? AsRecorded(sum.total / sum.known_seconds) : Value(),
                       sum.lacks_peak ? Value() : sum.peak});
  }
  return figures;
}

void AppSums::OverMembers(double seconds, AppFigures& figures) const {
  const AppFigures before = std::exchange(figures, {});
  for (const auto& [name, sum] : sums_) {
    const bool is_whole = sum.known_seconds > 0 && sum.unknown_seconds / seconds < kMaxUnknownShare;
    const AppFigure* known = FindAppFigure(before, name);
    figures.push_back({name, is_whole ? AsRecorded(sum.total / seconds) : Value(),
                       known != nullptr ? known->peak : Value()});
  }
}

}  // namespace cristat::history
