#include "agent/commands/history/command.h"

#include <iostream>

#include "absl/strings/str_cat.h"
#include "agent/base/blame_flag.h"
#include "agent/base/log.h"
#include "agent/base/time/times.h"
#include "agent/commands/history/history.h"
#include "agent/commands/history/revisions.h"
#include "agent/commands/output.h"
#include "agent/commands/sources/recording_source.h"
#include "agent/commands/table/fitting.h"
#include "agent/commands/table/report.h"
#include "agent/history/wire/query_limits.h"

namespace cristat {
namespace {

constexpr Duration kDefaultSpan = 15min;
constexpr Duration kDefaultSpanOfRevisions = 24h;

bool IsListed(const Event& event, const HistoryOptions& options) {
  const std::optional<OpenEnum<Cause>> cause = event.cause();
  return (event.is_warning ? options.shows_warnings : options.shows_normal) &&
         (options.kinds.empty() || options.kinds.contains(event.kind.name())) &&
         (options.causes.empty() || (cause && options.causes.contains(cause->name())));
}

absl::StatusOr<std::optional<Duration>> ParseStep(const std::string& text) {
  if (text.empty()) return std::nullopt;
  absl::StatusOr<Duration> step = ParseDuration(text);
  if (step.ok() && *step == 0s) step = absl::InvalidArgumentError("a step is at least 1s");
  if (!step.ok()) return BlameFlag("--step", text, step.status());
  return *step;
}

// Unless the user has chosen one, the step is one that a cluster does not refuse.
void FitStepToCluster(history::HistoryQuery& query) {
  if (query.step || query.range.until - query.range.since <= query::kMaxRangeOfSeconds) return;
  query.step = std::max(query.PrintedStep(), kSummaryStep);
}

}  // namespace

absl::Status History(const HistoryOptions& options) {
  ViewFlags flags = options.view;
  const bool by_revision = flags.fold == "revision";
  if (by_revision) flags.fold = "container";
  if (by_revision && options.output != "table" && options.output != "json") {
    return absl::InvalidArgumentError("--fold revision prints a table or JSON");
  }
  absl::StatusOr<table::ViewOptions> view = ParseView(flags, table::HistoryColumns());
  if (!view.ok()) return view.status();
  const absl::StatusOr<Duration> start_up = ParseDurationFlag("--start-up", options.start_up);
  if (!start_up.ok()) return start_up.status();
  const auto step = ParseStep(options.step);
  if (!step.ok()) return step.status();
  const absl::StatusOr<Past> past = OpenPast(options, options.range, NodeRows::kOnRequest);
  if (!past.ok()) return past.status();
  if (past->cluster != nullptr) view->pods = {.any_of = options.view.any_of};
  history::HistoryQuery query{past->RangeOr(by_revision ? kDefaultSpanOfRevisions : kDefaultSpan),
                              *step, *view};
  if (!options.is_wide && !options.view.no_headers) query.width = table::OutputWidth();
  // A cluster names what it lacks of the time before its first figures, as when all nodes are new.
  if (past->cluster == nullptr) {
    query.range.since = std::clamp(past->extent.figures_since, query.range.since,
                                   std::max(query.range.since, query.range.until));
  }
  // A time of day alone must still find its second when it is typed some hours later.
  query.needs_dates = LatestTimeOfDay(past->extent, past->Now()) - query.range.since > 12h;
  if (past->cluster != nullptr && options.output != "table") FitStepToCluster(query);
  const auto print = options.output == "json"          ? history::PrintHistoryJson
                     : options.output == "csv"         ? history::PrintHistoryCsv
                     : options.output == "openmetrics" ? history::PrintOpenMetrics
                                                       : history::PrintHistoryTable;
  // The table has the range above its heading.
  const int header_lines = options.output == "table" ? 2 : options.output == "csv" ? 1 : 0;
  LineSkipper lines(std::cout, options.view.no_headers && !by_revision ? header_lines : 0);
  std::ostream out(&lines);
  absl::Status status =
      by_revision ? history::PrintRevisions(*past, query, *start_up, options.output == "json", out)
                  : print(*past->recording, query, out);
  if (status.ok() || absl::IsNotFound(status)) {
    past->LogGaps();
    past->LogLedgerStart(query.range);
  }
  if (absl::IsNotFound(status)) {
    return absl::NotFoundError(absl::StrCat(past->scope, past->scope.empty() ? "" : ": ",
                                            status.message(), "; ", Describe(past->extent)));
  }
  if (status.ok() && past->since && *past->since < past->extent.figures_since) {
    Log(Describe(past->extent));
  }
  status.Update(history::StatusOf(std::cout << std::flush));
  return status;
}

absl::Status Events(const HistoryOptions& options) {
  absl::StatusOr<table::ViewOptions> view = ParseView(options.view, table::HistoryColumns());
  if (!view.ok()) return view.status();
  const absl::StatusOr<Past> past =
      OpenPast(options, options.range, NodeRows::kWherePossible, options.view.watch);
  if (!past.ok()) return past.status();
  if (past->cluster != nullptr) view->pods = {.any_of = options.view.any_of};
  TimeRange range{past->since.value_or(options.view.watch ? past->Now() - kDefaultSpan : kEpoch),
                  past->until.value_or(TimeRange().until)};
  bool has_printed = false;
  const auto print = [&](const Event& event) {
    if (!view->Shows(event) || !IsListed(event, options)) return;
    std::cout << (options.output == "json" ? table::AsJson(event) : table::AsText(event));
    has_printed = true;
  };
  const auto may_be_more = [&] {
    return options.view.watch && past->Now() - kMaxWriteDelay <= range.until;
  };
  FaultLog outage;
  const auto pause = std::chrono::milliseconds(past->cluster != nullptr ? 2000 : 500);
  for (uint64_t after = 0;;) {
    const absl::StatusOr<uint64_t> read = past->recording->ReadEvents(range, after, print);
    // A replica of the server may be replaced while the events are followed.
    const bool can_wait = past->cluster != nullptr && after > 0 && !absl::IsAborted(read.status());
    if (!read.ok() && !can_wait) return read.status();
    read.ok() ? outage.Succeeded("following") : outage.Failed("following", read.status().message());
    if (read.ok()) past->LogGaps();
    if (after == 0) past->LogLedgerStart(range);
    after = read.value_or(after);
    if (absl::Status status = history::StatusOf(std::cout << std::flush); !status.ok())
      return status;
    if (!may_be_more()) break;
    // From here on the sequence says what is new, even if the clock is set back.
    if (after > 0 && !past->since) range.since = kEpoch;
    if (!SleepWhileOutputIsOpen(pause)) return absl::OkStatus();
  }
  if (has_printed) return absl::OkStatus();
  const bool has_gaps = past->cluster != nullptr && !past->cluster->coverage().gaps.empty();
  Log(absl::StrCat(has_gaps ? "no such events are known" : "there are no such events",
                   past->scope.empty() ? "" : " for ", past->scope, "; ", Describe(past->extent)));
  return absl::OkStatus();
}

}  // namespace cristat
