#pragma once

#include <functional>

#include "absl/functional/function_ref.h"
#include "agent/views/metric.h"

// How a line of the metric table says where its value comes from.
namespace cristat::emitters {

using Emit = std::function<void(const Row&, SeriesSink&)>;

// The decimals of a value that is held in a fraction of its base unit.
inline constexpr uint8_t kMilli = 3;
inline constexpr uint8_t kNano = 9;

inline void Put(SeriesSink& sink, Count units, uint8_t decimals, UnixNanos time,
                SeriesSink::LabelValues labels = {}) {
  if (units) sink.Add({*units, decimals}, time, labels);
}

// One series from the row's sample of `Value`. `get` is a member or a function of it.
template <typename Value, typename Get>
Emit From(Get get, uint8_t decimals = 0) {
  return [get, decimals](const Row& row, SeriesSink& sink) {
    if (const Sample<Value>* sample = row.Find<Value>()) {
      Put(sink, std::invoke(get, *sample), decimals, sample->time);
    }
  };
}

// The same for a setting, which has no timestamp.
template <typename Value, typename Get>
Emit Setting(Get get) {
  return [get](const Row& row, SeriesSink& sink) {
    if (const Sample<Value>* sample = row.Find<Value>()) Put(sink, std::invoke(get, *sample), 0, 0);
  };
}

// Any number of series from the row's sample of `Value`.
template <typename Value, typename Write>
Emit With(Write write) {
  return [write](const Row& row, SeriesSink& sink) {
    if (const Sample<Value>* sample = row.Find<Value>()) write(*sample, sink);
  };
}

// cAdvisor's way to say that there is no limit.
inline Count ZeroIfUnlimited(Count limit) { return limit == kUnlimited ? 0 : limit; }

// Writes the peaks that have outlived their containers or pods, as `of` says.
void PutEndedPeaks(const Frame& frame, const EndedPeaks& ended, RowKind of, uint8_t decimals,
                   absl::FunctionRef<bool(const Target&)> has_own_series, SeriesSink& sink);

// The peak of a running container or pod, and on the machine's row those that have outlived theirs.
template <typename Ended, typename Value>
Emit Peaks(Count Value::*peak, RowKind of, uint8_t decimals = 0) {
  return [=](const Row& row, SeriesSink& sink) {
    const auto peak_of = [&](const Target& target) {
      const Value* sample =
          row.frame->HasVanished(target) ? nullptr : row.frame->Find<Value>(target);
      return sample != nullptr ? sample->*peak : Count();
    };
    if (row.kind != kMachineRow) return Put(sink, peak_of(*row.target), decimals, 0);
    if (const EndedPeaks* ended = row.Find<Ended>()) {
      PutEndedPeaks(
          *row.frame, *ended, of, decimals,
          [&](const Target& target) { return peak_of(target).has_value(); }, sink);
    }
  };
}

Emit Throttling(Count cgroups::CpuUsage::*field, uint8_t decimals = 0);
Emit PageFaults();
Emit OomEvents();
Emit StallTime(std::optional<procfs::Pressure> Pressures::*resource, bool full);
Emit Traffic(procfs::Traffic procfs::Interface::*direction, uint64_t procfs::Traffic::*field);
Emit TaskStates();
Emit OpenFiles(uint64_t procfs::OpenFiles::*field);
Emit HugePages(Count cgroups::HugePages::*field);

// Per device: the cgroup's count, or on the node's row that of the disk. Either may be null.
using DiskField = uint64_t (*)(const procfs::Disk&);
Emit DeviceIo(Count cgroups::DeviceIo::*of_cgroup, DiskField of_disk, uint8_t decimals = 0);
Emit BlockOperations();

// Per filesystem on the node's row. A container's row has that of its writable layer, on kCri.
Emit FilesystemSpace(uint64_t Space::*field);

Emit StartTime();
Emit LastSeen();
Emit WorkingSetBesideCpu();
Emit OfMachine(Count (*get)(const Machine&));
Emit VersionInfo();
Emit ScrapeError();
Emit OomKillsByName(bool per_container);
Emit PerProblem(uint64_t (*get)(const ProblemState&));
Emit PerSubsystem(Count (*get)(const SubsystemHealth&, MonoTime now), uint8_t decimals = 0);
Emit Calls();
Emit OwnCalls();
Emit OfProcess(Count OwnUsage::*field, uint8_t decimals = 0);

}  // namespace cristat::emitters
