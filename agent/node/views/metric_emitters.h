#pragma once

#include <functional>

#include "absl/functional/function_ref.h"
#include "agent/model/figures.h"
#include "agent/model/pod_volumes.h"
#include "agent/node/views/metric.h"

// With these, a line of the metric table says where its value comes from. Each either returns an
// Emit or, if it needs no arguments, may be one itself.
namespace cristat::emitters {

using Emit = std::function<void(const MetricRow&, SeriesSink&)>;

// Values for Decimal::decimals: kNano turns nanoseconds into seconds.
inline constexpr uint8_t kMilli = 3;
inline constexpr uint8_t kMicro = 6;
inline constexpr uint8_t kNano = 9;

inline void Put(SeriesSink& sink, Count units, uint8_t decimals, WallTime time,
                SeriesSink::LabelValues labels = {}) {
  if (units) sink.Add({*units, decimals}, time, labels);
}

// Emits any number of series from the row's sample in `member`.
template <typename Member, typename Write>
Emit With(Member Frame::*member, Write write) {
  return [member, write](const MetricRow& row, SeriesSink& sink) {
    if (const auto* sample = row.Find(member)) write(*sample, sink);
  };
}

// Emits one series from that sample. `get` is a member of the sample, or a function of it.
template <typename Member, typename Get>
Emit From(Member Frame::*member, Get get, uint8_t decimals = 0) {
  return With(member, [get, decimals](const auto& sample, SeriesSink& sink) {
    Put(sink, std::invoke(get, sample), decimals, sample.time);
  });
}

// Emits a setting, which has no timestamp.
template <typename Member, typename Get>
Emit Setting(Member Frame::*member, Get get) {
  return With(member, [get](const auto& sample, SeriesSink& sink) {
    Put(sink, std::invoke(get, sample), 0, kEpoch);
  });
}

// cAdvisor says 0 where there is no limit.
inline Count ZeroIfUnlimited(Count limit) { return limit == kUnlimited ? 0 : limit; }

// Writes the peaks that have outlived their containers or pods, as `of` says.
void PutEndedPeaks(const Frame& frame, const NamedValues& ended, RowKind of, uint8_t decimals,
                   absl::FunctionRef<bool(const Target&)> has_own_series, SeriesSink& sink);

// Emits the peak of a running container or pod, and on the machine's row those that have outlived
// theirs.
template <typename Value>
Emit Peaks(Table<Value> Frame::*table, NodeSample<NamedValues> Frame::*ended_peaks,
           Count Value::*peak, RowKind of, uint8_t decimals = 0) {
  return [=](const MetricRow& row, SeriesSink& sink) {
    const auto peak_of = [&](const Target& target) {
      const Value* sample =
          row.frame->HasVanished(target) ? nullptr : (row.frame->*table).Find(target);
      return sample != nullptr ? sample->*peak : Count();
    };
    if (row.kind != kMachineRow) return Put(sink, peak_of(*row.target), decimals, kEpoch);
    if (const NamedValues* ended = row.Find(ended_peaks)) {
      PutEndedPeaks(
          *row.frame, *ended, of, decimals,
          [&](const Target& target) { return peak_of(target).has_value(); }, sink);
    }
  };
}

Emit Throttling(Count Cpu::*field, uint8_t decimals = 0);
Emit PageFaults();
Emit OfReclaim(Count Reclaim::*field);
Emit OomEvents();
Emit StallTime(std::optional<Pressure> Pressures::*resource, bool full);
Emit NetworkCounter(Traffic Interface::*direction, uint64_t Traffic::*field);
Emit PerTcpState();
Emit PerTaskState();
Emit PerPageSize(Count HugePages::*field);

// PerDevice emits the cgroup's count, or on the node's row that of the disk. Either may be null.
using DiskField = uint64_t (*)(const DiskIo&);
Emit PerDevice(Count DeviceIo::*of_cgroup, DiskField of_disk, uint8_t decimals = 0);
inline Emit PerDisk(uint8_t decimals, DiskField get) { return PerDevice(nullptr, get, decimals); }
void BlockOperations(const MetricRow& row, SeriesSink& sink);

// Emits a series for each filesystem on the node's row. On kCri, a container's row has that of its
// writable layer.
Emit FilesystemSpace(uint64_t Space::*field);

void StartTime(const MetricRow& row, SeriesSink& sink);
Emit LastSeen();
void WorkingSetBesideCpu(const MetricRow& row, SeriesSink& sink);
Emit OfMachine(Count Machine::*field);
Emit VersionInfo();
void ScrapeError(const MetricRow& row, SeriesSink& sink);
Emit OomKillsByName(bool per_container);
Emit PerProblem(uint64_t (*get)(const ProblemState&));
Emit PerSubsystem(uint8_t decimals, Count (*get)(const SubsystemHealth&, MonoTime now));
void Calls(const MetricRow& row, SeriesSink& sink);
void OwnCalls(const MetricRow& row, SeriesSink& sink);
void Readers(const MetricRow& row, SeriesSink& sink);
void LostEvents(const MetricRow& row, SeriesSink& sink);
Emit OfProcess(Count OwnUsage::*field, uint8_t decimals = 0);

// Emits the figure that `top` and the recording have, on the row of the node, a pod or a container.
Emit OfFigure(Figure figure);

void PodInfo(const MetricRow& row, SeriesSink& sink);
void RestartsByContainer(const MetricRow& row, SeriesSink& sink);
Emit OfSpec(Resources Requirements::*side, Count Resources::*resource, uint8_t decimals = 0);
Emit PerVolume(Count (*get)(const Frame&, const PodVolume&));

}  // namespace cristat::emitters
