#pragma once

#include <optional>
#include <ostream>

#include "absl/status/status.h"
#include "agent/commands/table/arrange.h"
#include "agent/history/recording.h"

// The output formats of `cristat history`. Each fails with NotFound if the range holds nothing.
namespace cristat::history {

// What the user asked `history` for.
struct HistoryQuery {
  TimeRange range;  // Must lie within the recording's extent.
  std::optional<Duration> step;
  table::ViewOptions view;
  // Print dates, since a bare time of day would be taken for another day's.
  bool needs_dates = false;
  std::optional<size_t> width;  // What the table is to fit into.

  // Returns the shortest round step (1s, 2s, 5s, ...) that gives at most about `max_steps` steps.
  Duration StepFor(int64_t max_steps) const;

  // Returns the step for JSON, CSV and OpenMetrics, which print every step.
  Duration PrintedStep() const { return step.value_or(StepFor(/*max_steps=*/1000)); }
};

// The most rows that are summed up at once. Each takes up to 5 KiB, and in the chart's pod that
// counts toward the agent's own memory limit.
inline constexpr size_t kMaxOpenRows = 10'000;

// Calls `visit` with the selected rows of each moment, until that fails. Moments may have been
// summed up to as long as `step`.
absl::Status ForEachMoment(Recording& recording, const HistoryQuery& query, Duration step,
                           absl::FunctionRef<absl::Status(const Moment&)> visit);

// Returns whether the row's pod has ended and is listed only as part of a group, so that the row
// can be dropped.
bool IsFoldedAway(const Entity& entity, WallTime last_seen, const Moment& now,
                  const table::ViewOptions& view);

// Calls `visit` with a summary of the selected rows for each step that holds anything, until that
// fails. Steps are multiples of `step` on the clock, and a stored summary is never split.
absl::Status ForEachStep(Recording& recording, const HistoryQuery& query, Duration step,
                         absl::FunctionRef<absl::Status(const Moment&)> visit);

// Returns the top-level items to print: a node with all below it, or a cluster's rows without their
// total.
std::vector<table::Item> ListedInHistory(const Moment& step, const table::ViewOptions& view);

absl::Status PrintHistoryTable(Recording& recording, const HistoryQuery& query, std::ostream& out);
absl::Status PrintHistoryJson(Recording& recording, const HistoryQuery& query, std::ostream& out);
absl::Status PrintHistoryCsv(Recording& recording, const HistoryQuery& query, std::ostream& out);
absl::Status PrintOpenMetrics(Recording& recording, const HistoryQuery& query, std::ostream& out);

// Returns an error if a write to the stream has failed.
absl::Status StatusOf(const std::ostream& out);

}  // namespace cristat::history
