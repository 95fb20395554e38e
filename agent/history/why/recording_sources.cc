#include "agent/history/why/recording_sources.h"

#include "agent/history/aggregator.h"
#include "agent/model/pod_filter.h"

namespace cristat::why {
namespace {

// A busy machine misses a second now and then.
constexpr Duration kMinGap = 3s;

absl::StatusOr<PodFilter> FilterOf(const Scope& scope) {
  const absl::StatusOr<LabelSelector> selector = LabelSelector::Parse(scope.selector);
  if (!selector.ok()) return selector.status();
  return PodFilter{scope.namespace_name, *selector, scope.pod, scope.workload};
}

}  // namespace

absl::StatusOr<std::optional<Extent>> RecordingSources::ReadEvents(
    const Scope& scope, TimeRange range, absl::FunctionRef<void(const Event&)> visit) {
  const absl::StatusOr<PodFilter> filter = FilterOf(scope);
  if (!filter.ok()) return filter.status();
  const absl::StatusOr<Extent> extent = recording_.FindExtent();
  if (absl::IsNotFound(extent.status())) return std::nullopt;
  if (!extent.ok()) return extent.status();
  const absl::StatusOr<uint64_t> read = recording_.ReadEvents(range, 0, [&](const Event& event) {
    if (scope.is_whole_node || filter->Selects(event)) visit(event);
  });
  if (!read.ok()) return read.status();
  return *extent;
}

absl::StatusOr<std::vector<Gap>> RecordingSources::ReadSteps(
    const Scope& scope, TimeRange range, Duration step,
    absl::FunctionRef<bool(const Moment&)> visit) {
  const absl::StatusOr<PodFilter> filter = FilterOf(scope);
  if (!filter.ok()) return filter.status();
  Spans missing(range);
  history::Aggregator steps(range.since);
  bool goes_on = true;
  absl::Status status = recording_.ReadForSteps(range, step, false, [&](const Moment& all) {
    missing.Remove(all.Recorded());
    const std::optional<Moment>& span = steps.span();
    if (span && (all.time <= span->end || Floor(all.time, step) != Floor(span->time, step))) {
      goes_on = visit(steps.Take());
    }
    Moment selected{all.time, all.end, all.seconds, all.is_summary, all.is_standalone};
    if (!scope.is_whole_node) selected.rows = filter->RowsOf(all);
    steps.Add(scope.is_whole_node ? all : selected);
    return goes_on;
  });
  if (!status.ok()) return status;
  if (goes_on && steps.span()) visit(steps.Take());
  std::vector<Gap> gaps;
  for (const TimeRange span : missing.ranges()) {
    if (span.until - span.since >= kMinGap) gaps.push_back({span, "", "its agent was down"});
  }
  return gaps;
}

}  // namespace cristat::why
