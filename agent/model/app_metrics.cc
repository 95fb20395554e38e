#include "agent/model/app_metrics.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "agent/base/prometheus_reader.h"

namespace cristat {

bool IsAppMetricName(absl::string_view name) {
  constexpr size_t kMaxNameBytes = 200;
  return !name.empty() && name.size() <= kMaxNameBytes && LeadingMetricName(name) == name;
}

std::string RateName(absl::string_view counter) {
  return absl::StrCat(absl::StripSuffix(counter, "_total"), "_per_second");
}

std::string LikelyServedName(const std::string& name) {
  return name.ends_with("_total") ? RateName(name) : name;
}

Labels LabelsOfSeries(absl::string_view series) {
  Labels labels;
  for (const absl::string_view label : absl::StrSplit(series, '\n', absl::SkipEmpty())) {
    labels.push_back(absl::StrSplit(label, absl::MaxSplits('=', 1)));
  }
  return labels;
}

// A figure without a value voids its group's sum, so a metric that has yet to begin has no figure.
AppFigures FiguresOf(const AppUsage& usage, MonoTime now) {
  AppFigures figures;
  if (usage.is_starting) return figures;
  for (const AppMetric& metric : usage.metrics) {
    if (metric.kind == AppMetric::kUnknown && metric.failure.empty()) continue;
    figures.push_back({metric.ServedName(), metric.IsFresh(now) ? metric.latest : Value()});
  }
  std::ranges::sort(figures, {}, &AppFigure::name);
  const auto is_namesake = [](const AppFigure& a, const AppFigure& b) { return a.name == b.name; };
  figures.erase(std::unique(figures.begin(), figures.end(), is_namesake), figures.end());
  return figures;
}

const AppFigure* FindAppFigure(const AppFigures& figures, absl::string_view name) {
  const auto found = std::ranges::find(figures, name, &AppFigure::name);
  return found == figures.end() ? nullptr : &*found;
}

}  // namespace cristat
