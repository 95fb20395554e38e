#include "agent/commands/sources/past.h"

#include <thread>

#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/base/time/times.h"
#include "agent/commands/sources/known_names.h"
#include "agent/commands/sources/recording_source.h"
#include "agent/cri/agent_client.h"

namespace cristat {
namespace {

// A time of day for --until is the first after --since.
absl::Status ParseTimes(const RangeFlags& range, WallTime now, WallTime latest, Past& past) {
  if (!range.since.empty()) {
    const absl::StatusOr<WallTime> since = ParseTimeFlag("--since", range.since, now, latest);
    if (!since.ok()) return since.status();
    past.since = *since;
    latest = EndOfDayFrom(*since);
  }
  if (!range.until.empty()) {
    const absl::StatusOr<WallTime> until = ParseTimeFlag("--until", range.until, now, latest);
    if (!until.ok()) return until.status();
    past.until = *until;
  }
  return absl::OkStatus();
}

absl::Status OpenSource(const SourceFlags& source, const ViewFlags& view, const RangeFlags& range,
                        NodeRows nodes, Past& past) {
  const absl::StatusOr<bool> means_cluster = MeansCluster(source, view);
  if (!means_cluster.ok()) return means_cluster.status();
  if (*means_cluster) {
    const auto asked = [&](WallTime now) {
      ParseTimes(range, now, now, past).IgnoreError();  // OpenPast reads them again.
      return past.Asked();
    };
    const absl::StatusOr<OpenedCluster> opened = OpenCluster(source, view, nodes, asked);
    if (!opened.ok()) return opened.status();
    static_cast<OpenedCluster&>(past) = *opened;
    past.recording = opened->cluster;
    return absl::OkStatus();
  }
  const auto folder = FindRecordingFolder(source.record_dir, source.agent);
  auto recording = folder.ok() ? OpenRecording(*folder) : folder.status();
  if (!recording.ok()) return recording.status();
  past.recording = *std::move(recording);
  absl::Status status = CheckNamesOnNode(view, {}, past.recording.get());
  if (!IsUnknownName(status) || !source.record_dir.empty()) return status;
  // A pod that has just started is not on the disk yet.
  const auto agent = AgentClient::Find(source.agent);
  if (!agent.ok() || *agent == nullptr) return status;
  const absl::StatusOr<Snapshot> present = (*agent)->FetchPresent();
  if (!present.ok()) return status;
  return CheckNamesOnNode(view, present->moment, past.recording.get());
}

}  // namespace

// Times from a clock that was wrong may lie far ahead, and are shown only on request.
TimeRange Past::RangeOr(Duration default_span) const {
  const WallTime default_end = !since                   ? extent.newest
                               : *since > extent.newest ? extent.all.until
                                                        : std::max(extent.newest, Now());
  const WallTime end = std::min(until.value_or(default_end), extent.all.until);
  return {std::max(since.value_or(end - default_span + 1s), extent.all.since), end};
}

void Past::LogGaps() const {
  if (cluster != nullptr) gap_log.Note(*cluster);
}

void Past::LogLedgerStart(TimeRange range) const {
  if (cluster == nullptr) return;
  // The agents of a new installation begin to record a little before its server is up.
  constexpr Duration kStartUp = 1min;
  const std::optional<WallTime> start = cluster->coverage().ledger_since;
  if (!start || since.value_or(std::max(range.since, extent.all.since + kStartUp)) >= *start)
    return;
  Log(absl::StrCat("nodes that left before ", TimeWithZoneText(*start),
                   " are unknown, so more may be missing until then"));
}

Extent AwaitRecorded(Recording& recording, Extent extent, WallTime time,
                     absl::FunctionRef<WallTime()> now) {
  // A cluster's extent ends where that of its slowest node does.
  constexpr Duration kMaxLag = 3 * kMaxWriteDelay;
  while (time > extent.all.until && time <= now() && now() - extent.all.until < kMaxLag) {
    std::this_thread::sleep_for(500ms);
    extent = recording.FindExtent().value_or(extent);
  }
  return extent;
}

absl::StatusOr<Past> OpenPast(const CommonFlags& flags, const RangeFlags& range, NodeRows nodes,
                              bool follows) {
  Past past;
  // A wrong flag is named even if there is no recording.
  absl::Status status = ParseTimes(range, WallNow(), WallNow(), past);
  if (status.ok()) status = OpenSource(flags.source, flags.view, range, nodes, past);
  if (!status.ok()) return status;
  absl::StatusOr<Extent> extent = past.recording->FindExtent();
  if (!extent.ok() && !absl::IsNotFound(extent.status())) return extent.status();
  const WallTime now = past.Now();
  past.extent = extent.value_or(Extent{{now, now}, now});
  status = ParseTimes(range, now, LatestTimeOfDay(past.extent, now), past);
  if (!status.ok()) return status;
  if (past.until && past.until < past.since) {
    return absl::InvalidArgumentError(
        absl::StrCat("--until ", range.until, " is before --since ", range.since));
  }
  if (follows) return past;
  if (extent.ok()) {
    if (past.since) {
      past.extent =
          AwaitRecorded(*past.recording, *extent, *past.since, [&] { return past.Now(); });
    }
    if (past.Asked().Overlaps(past.extent.all.since, past.extent.all.until)) return past;
  }
  if (past.cluster != nullptr) past.gap_log.Explain(*past.cluster, past.Asked());
  if (!extent.ok()) return extent.status();
  return absl::NotFoundError("that time is outside the recording; " + Describe(past.extent));
}

}  // namespace cristat
