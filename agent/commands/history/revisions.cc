#include "agent/commands/history/revisions.h"

#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "agent/base/time/times.h"
#include "agent/base/units.h"
#include "agent/commands/table/report.h"
#include "agent/history/json/members.h"
#include "agent/history/revisions.h"
#include "agent/history/why/series.h"
#include "agent/kube/pod_reader.h"
#include "agent/net/target.h"

namespace cristat::history {
namespace {

using WorkloadKey = RevisionTotals::WorkloadKey;

// By namespace and the name of a ReplicaSet.
using RevisionNumbers = std::map<std::pair<std::string, std::string>, std::string>;

// A user who may not list ReplicaSets sees only the hashes.
RevisionNumbers ReadRevisionNumbers(const Past& past) {
  RevisionNumbers numbers;
  if (past.cluster == nullptr) return numbers;
  const std::string& name = past.namespace_name;
  const absl::StatusOr<std::string> body = past.cluster->api().Fetch(
      absl::StrCat("/apis/apps/v1", name.empty() ? "" : "/namespaces/", net::PercentEncode(name),
                   "/replicasets?resourceVersion=0"),
      "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json", 70s);
  rapidjson::Document list;
  kube::Parse(body.value_or(""), list);
  for (const kube::Json& set : kube::Elements(kube::Member(list, "items"))) {
    numbers[{kube::MetadataText(set, "namespace"), kube::MetadataText(set, "name")}] =
        kube::ReadRevision(set);
  }
  return numbers;
}

std::string NumberOf(const WorkloadKey& key, const RevisionUse& use,
                     const RevisionNumbers& numbers) {
  const auto found = numbers.find({key[0], absl::StrCat(key[2], "-", use.hash)});
  return found == numbers.end() ? "" : found->second;
}

void WriteRevision(const RevisionUse& use, const std::string& number, JsonWriter& json) {
  if (!number.empty()) json.Text("revision", number);
  json.Text("hash", use.hash);
  if (use.is_partial) json.Boolean("partial", true);
  json.Time("since", use.seen.since);
  json.Time("until", use.seen.until);
  json.Integer("pods", use.pods.size());
  json.Integer("oomKills", use.oom_kills);
  json.Object("steady", [&] {
    json.Integer("seconds", static_cast<uint64_t>(use.memory.seconds));
    WriteAmount("cpu", "Cores", use.cpu.value(), json);
    WriteAmount("cpuPeak", "Cores", use.cpu_peak, json);
    WriteAmount("throttled", "Ratio", use.throttled.value(), json);
    WriteAmount("workingSet", "Bytes", use.memory.value(), json);
    WriteAmount("workingSetPeak", "Bytes", use.memory_peak, json);
  });
  json.Object("startUp", [&] {
    WriteAmount("cpuPeak", "Cores", use.start_up_cpu_peak, json);
    WriteAmount("workingSetPeak", "Bytes", use.start_up_memory_peak, json);
  });
}

// A column for each revision. A mean has its change since the revision before.
table::Cells RevisionColumn(const RevisionUse& use, const RevisionUse* before,
                            const std::string& number) {
  const auto cell = [](Value value, std::string (*text)(double)) {
    return value ? text(*value) : "-";
  };
  const auto with_change = [&](RevisionUse::Mean RevisionUse::*mean, std::string (*text)(double),
                               double least) {
    const Value now = (use.*mean).value();
    const Value then = before != nullptr ? (before->*mean).value() : Value();
    if (!now || !then || *then < least) return cell(now, text);
    return absl::StrCat(text(*now), *now < *then ? " (-" : " (+",
                        PercentText(std::abs(*now / *then - 1)), ")");
  };
  const auto minute = [](WallTime time) { return TimeText(time).substr(5, 11); };
  return {number.empty() ? "-" : number,
          table::AsWord(use.hash),
          minute(use.seen.since),
          minute(use.seen.until),
          absl::StrCat(use.pods.size()),
          with_change(&RevisionUse::cpu, CoresText, 0.001),
          cell(use.cpu_peak, CoresText),
          cell(use.throttled.value(), PercentText),
          with_change(&RevisionUse::memory, BytesText, 1),
          cell(use.memory_peak, BytesText),
          cell(use.start_up_cpu_peak, CoresText),
          cell(use.start_up_memory_peak, BytesText),
          absl::StrCat(use.oom_kills),
          use.is_partial ? table::kPartialCell : "whole"};
}

std::string RevisionTables(const WorkloadKey& key, const std::vector<RevisionUse>& revisions,
                           const RevisionNumbers& numbers) {
  constexpr size_t kSideBySide = 4;
  const table::Cells headings = {"REVISION",      "HASH",
                                 "FROM",          "TO",
                                 "PODS",          "CPU",
                                 "CPU-MAX",       "THROT",
                                 "MEM",           "MEM-MAX",
                                 "START-CPU-MAX", "START-MEM-MAX",
                                 "OOM",           table::kCoverageHeading};
  std::string text = absl::StrCat(
      "\n", table::AsWord(absl::StrCat(key[0], "/", absl::AsciiStrToLower(key[1]), "/", key[2])));
  for (size_t first = 0; first < revisions.size(); first += kSideBySide) {
    std::vector<table::Cells> rows;
    for (const std::string& heading : headings) rows.push_back({heading});
    for (size_t i = first; i < std::min(first + kSideBySide, revisions.size()); ++i) {
      const table::Cells column = RevisionColumn(revisions[i], i > 0 ? &revisions[i - 1] : nullptr,
                                                 NumberOf(key, revisions[i], numbers));
      for (size_t row = 0; row < rows.size(); ++row) rows[row].push_back(column[row]);
    }
    if (std::ranges::none_of(revisions, &RevisionUse::is_partial)) rows.pop_back();
    absl::StrAppend(&text, "\n", table::Tabulate(rows, kSideBySide));
  }
  return text;
}

}  // namespace

absl::Status PrintRevisions(const Past& past, HistoryQuery query, Duration start_up, bool as_json,
                            std::ostream& out) {
  RevisionTotals totals(start_up);
  // A step that has any of a start-up is left out of the rest, so a new revision needs short ones.
  const TimeRange all = query.range;
  const WallTime split =
      query.step || all.until - all.since < 2h ? all.since : Floor(all.until - 1h, kSummaryStep);
  for (const TimeRange part : {TimeRange{all.since, split - 1s}, TimeRange{split, all.until}}) {
    if (part.empty()) continue;
    query.range = part;
    absl::Status status = ForEachStep(
        *past.recording, query, query.step.value_or(why::StepFor(part)), [&](const Moment& step) {
          totals.Add(step);
          return absl::OkStatus();
        });
    if (!status.ok()) return status;
  }
  const std::map<WorkloadKey, std::vector<RevisionUse>> workloads = totals.Take();
  if (workloads.empty()) {
    return absl::NotFoundError(
        "no pod with a revision ran; Deployments, StatefulSets and DaemonSets have those");
  }
  const RevisionNumbers numbers = ReadRevisionNumbers(past);
  if (!as_json) {
    out << TimeText(all.since) << " to " << TimeWithZoneText(all.until)
        << "\nThe figures are one pod's, with the first " << DurationText(start_up)
        << " of each container apart.\n";
  }
  for (const auto& entry : workloads) {
    const WorkloadKey& key = entry.first;
    if (!as_json) {
      out << RevisionTables(key, entry.second, numbers);
      continue;
    }
    out << table::JsonLine([&](JsonWriter& json) {
      json.Text("namespace", key[0]);
      json.Text("workloadKind", key[1]);
      json.Text("workload", key[2]);
      json.Array("revisions", [&] {
        for (const RevisionUse& use : entry.second) {
          json.Object("", [&] { WriteRevision(use, NumberOf(key, use, numbers), json); });
        }
      });
    });
  }
  return StatusOf(out);
}

}  // namespace cristat::history
