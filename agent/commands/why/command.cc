#include "agent/commands/why/command.h"

#include <iostream>

#include "agent/base/text.h"
#include "agent/base/time/times.h"
#include "agent/commands/history/history.h"
#include "agent/commands/sources/recording_source.h"
#include "agent/commands/table/report.h"
#include "agent/commands/why/text.h"
#include "agent/history/why/diagnosis.h"
#include "agent/history/why/recording_sources.h"

namespace cristat {
namespace {

// What --at looks at. Kubernetes may stop a container a while after its trouble began, and someone
// who names a minute means all of it.
constexpr Duration kBeforeMoment = 4min;
constexpr Duration kAfterMoment = 90s;

absl::StatusOr<TimeRange> RangeOf(const WhyOptions& options, const Past& past) {
  const WallTime now = Floor(past.Now(), 1s);
  if (options.at.empty()) {
    // A copied recording ends long ago.
    const bool is_copy = !options.source.record_dir.empty() && !past.since;
    const WallTime until = past.until.value_or(is_copy ? past.extent.newest : now);
    return TimeRange{past.since.value_or(until - why::kDefaultRange), until};
  }
  const absl::StatusOr<WallTime> at =
      ParseTimeFlag("--at", options.at, now, LatestTimeOfDay(past.extent, now));
  if (!at.ok()) return at.status();
  return TimeRange{*at - kBeforeMoment, *at + kAfterMoment};
}

std::string FlagsOf(const SourceFlags& source) {
  if (!source.record_dir.empty()) return " --record-dir " + ShellWord(source.record_dir);
  std::string flags;
  for (const std::string& flag : source.kubectl.PublicArguments()) flags += " " + ShellWord(flag);
  return flags;
}

absl::StatusOr<std::string> DiagnoseHere(const WhyOptions& options, const why::Question& asked,
                                         Recording& recording) {
  const absl::StatusOr<PodFilter> pods = ParsePodFilter(options.view);
  if (!pods.ok()) return pods.status();
  why::Question question = asked;
  question.scope = {pods->namespace_name,  pods->pod, pods->workload,
                    options.view.selector, "",        pods->SelectsAll()};
  why::RecordingSources sources(recording);
  const absl::StatusOr<why::Diagnosis> diagnosis = why::Diagnose(question, sources);
  if (!diagnosis.ok()) return diagnosis.status();
  return table::JsonLine([&](JsonWriter& json) { why::WriteDiagnosis(*diagnosis, json); });
}

}  // namespace

absl::Status Why(const WhyOptions& options) {
  if (!options.at.empty()) {
    if (!options.range.since.empty() || !options.range.until.empty()) {
      return absl::InvalidArgumentError("--at cannot go with --since or --until");
    }
    const auto at = ParseTimeFlag("--at", options.at, WallNow(), WallNow());
    if (!at.ok()) return at.status();
  }
  const absl::StatusOr<Duration> start_up = ParseDurationFlag("--start-up", options.start_up);
  if (!start_up.ok()) return start_up.status();
  // That a time is not covered is an answer here, and no error.
  const absl::StatusOr<Past> past =
      OpenPast(options, options.range, NodeRows::kNever, /*follows=*/true);
  if (!past.ok()) return past.status();
  const absl::StatusOr<TimeRange> range = RangeOf(options, *past);
  if (!range.ok()) return range.status();
  const absl::StatusOr<std::string> json =
      past->cluster != nullptr
          ? past->cluster->FetchFindings(*range, *start_up)
          : DiagnoseHere(options, {.range = *range, .start_up = *start_up, .now = past->Now()},
                         *past->recording);
  if (!json.ok()) return json.status();
  rapidjson::Document document;
  kube::Parse(*json, document);
  if (!kube::Member(document, "verdict").IsString()) {
    return absl::UnavailableError("the reply is not that of cristat apiserver");
  }
  if (options.output == "json") {
    std::cout << *json << (json->ends_with('\n') ? "" : "\n");
  } else {
    const std::string& name = options.view.name;
    std::cout << DiagnosisText(document,
                               past->cluster != nullptr ? past->scope
                               : name.empty()           ? "this node's pods"
                                                        : name,
                               past->extent, FlagsOf(options.source));
  }
  return history::StatusOf(std::cout << std::flush);
}

}  // namespace cristat
