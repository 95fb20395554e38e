#include "agent/cluster/metrics/builtin_values.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "agent/base/units.h"
#include "agent/cluster/metrics/absence_check.h"

namespace cristat::cluster {
namespace {

// A pod that has been ready for this long has had time to get its figures.
constexpr Duration kSettlingTime = 30s;

// A pod that an agent reports without the figure has none to give, such as one without a CPU limit.
bool IsOverdue(absl::string_view namespace_name, const PodRecord& pod, MonoTime now) {
  if (pod.ready_since == kEpoch || WallNow() - pod.ready_since < kSettlingTime) return false;
  const std::optional<Reading> reading = pod.Read(namespace_name, now);
  return !reading || reading->usage->is_scraped;
}

}  // namespace

std::string BuiltInValue::Quantity(const PodMetric& metric) const {
  if (metric.figure == Figure::kCpu) return BillionthsQuantity(value);
  const uint64_t parts = metric.PartsPerUnit();
  return parts == 1 ? absl::StrCat(value) : BillionthsQuantity(value * (1'000'000'000 / parts));
}

std::optional<BuiltInValue> ReadBuiltIn(const PodMetric& metric, absl::string_view namespace_name,
                                        const PodRecord& pod, MonoTime now) {
  const Figure figure = metric.figure;
  const bool is_of_containers = figure == Figure::kCpu || figure == Figure::kWorkingSet;
  const std::optional<Reading> reading =
      pod.Read(namespace_name, now, is_of_containers ? std::nullopt : std::optional(figure));
  if (!reading) return std::nullopt;
  const uint64_t value = !is_of_containers        ? *reading->pod->metrics[PodMetricIndex(figure)]
                         : figure == Figure::kCpu ? reading->nano_cores
                                                  : reading->working_set;
  return BuiltInValue{value, reading->time, reading->window};
}

absl::StatusOr<BuiltInValue> ReadBuiltIn(const PodMetric& metric, absl::string_view namespace_name,
                                         PodList pods, absl::string_view group,
                                         const Cluster& cluster, MonoTime now) {
  const bool is_summed = InfoOf(metric.figure).over_pods != FigureInfo::kWorst;
  std::optional<BuiltInValue> all;
  AbsenceCheck absence(cluster, now);
  for (const auto& pod : pods) {
    const std::optional<BuiltInValue> one = ReadBuiltIn(metric, namespace_name, *pod, now);
    if (one && all) {
      all = {is_summed ? all->value + one->value : std::max(all->value, one->value),
             std::min(all->time, one->time), std::max(all->window, one->window)};
    } else if (one) {
      all = one;
    } else if (IsOverdue(namespace_name, *pod, now)) {
      return absl::UnavailableError(absl::StrCat(
          metric.name, " of ", group, " would be incomplete, because a pod of it has none"));
    } else {
      absence.NoteMissing(*pod->node);
    }
  }
  if (all) return *all;
  if (!absence.status().ok()) return absence.status();
  return absl::NotFoundError(absl::StrCat("no pod of ", group, " has ", metric.name));
}

}  // namespace cristat::cluster
