#include "agent/node/views/metric_emitters.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/str_cat.h"
#include "agent/model/derive_figure.h"
#include "agent/model/derived.h"

namespace cristat::emitters {
namespace {

std::string DeviceLabel(const Frame& frame, DeviceNumber number) {
  if (const Sample<BlockDevices>* block = frame.block_devices.get()) {
    const auto found = std::ranges::find(block->devices, number, &BlockDevice::number);
    if (found != block->devices.end()) return found->path;
  }
  return absl::StrCat(number.major, ":", number.minor);
}

}  // namespace

void PutEndedPeaks(const Frame& frame, const NamedValues& ended, RowKind of, uint8_t decimals,
                   absl::FunctionRef<bool(const Target&)> has_own_series, SeriesSink& sink) {
  if (ended.entries.empty()) return;
  // The list may be a moment older than the samples, and a repeated series fails a whole scrape.
  std::set<std::array<absl::string_view, 3>> taken;
  for (const Pod& pod : frame.inventory->pods) {
    if (!pod.shown) continue;
    const Sandbox& sandbox = *pod.sandbox;
    if (has_own_series(sandbox.pod)) taken.insert({sandbox.namespace_name, sandbox.name, ""});
    for (const Container* container : pod.running) {
      if (!has_own_series(container->target)) continue;
      taken.insert({sandbox.namespace_name, sandbox.name, container->name});
    }
  }
  for (const NamedValue& entry : ended.entries) {
    if (entry.container.empty() != (of == kPodRow) ||
        taken.contains({entry.namespace_name, entry.pod, entry.container})) {
      continue;
    }
    Labels names = {{"namespace", entry.namespace_name}, {"pod", entry.pod}};
    if (of == kContainerRow) names.insert(names.begin(), {"container", entry.container});
    sink.UsePod(entry.pod_labels, names);
    sink.Add({entry.value, decimals}, kEpoch, {});
  }
}

Emit Throttling(Count Cpu::*field, uint8_t decimals) {
  return From(
      &Frame::cpu, [field](const Cpu& cpu) { return cpu.limits.HasQuota() ? cpu.*field : Count(); },
      decimals);
}

Emit PageFaults() {
  return With(&Frame::memory, [](const Sample<Memory>& memory, SeriesSink& sink) {
    // A rate is right only if a counter has the time at which it was read.
    const WallTime time = memory.breakdown_time.value_or(memory.time);
    // Kubelet gives both scopes the same count.
    for (const absl::string_view scope : {"container", "hierarchy"}) {
      Put(sink, memory.own_page_faults, 0, time, {"pgfault", scope});
      Put(sink, memory.own_major_page_faults, 0, time, {"pgmajfault", scope});
    }
  });
}

Emit OfReclaim(Count Reclaim::*field) {
  return With(&Frame::memory, [field](const Sample<Memory>& memory, SeriesSink& sink) {
    Put(sink, memory.reclaim.*field, 0, memory.breakdown_time.value_or(memory.time));
  });
}

// A kill counts on one row only, so that a sum over all rows is right.
Emit OomEvents() {
  return [of_container = From(&Frame::memory, &Memory::oom_kills),
          of_other = From(&Frame::memory_detail, &MemoryDetail::own_oom_kills)](
             const MetricRow& row, SeriesSink& sink) {
    (row.kind == kContainerRow ? of_container : of_other)(row, sink);
  };
}

Emit StallTime(std::optional<Pressure> Pressures::*resource, bool full) {
  return From(
      &Frame::pressure,
      [resource, full](const Pressures& all) -> Count {
        const std::optional<Pressure>& pressure = all.*resource;
        if (!pressure || (full && !pressure->full)) return std::nullopt;
        return full ? pressure->full->total_ns : pressure->some.total_ns;
      },
      kNano);
}

Emit NetworkCounter(Traffic Interface::*direction, uint64_t Traffic::*field) {
  return [direction, field](const MetricRow& row, SeriesSink& sink) {
    const Sample<Network>* network =
        row.frame->network.Find(row.sandbox != nullptr ? row.sandbox->pod : *row.target);
    if (network == nullptr) return;
    for (const Interface& interface : network->interfaces) {
      sink.Add({interface.*direction.*field}, network->time, {interface.name});
    }
  };
}

Emit PerTcpState() {
  return With(&Frame::tcp, [](const Sample<Tcp>& tcp, SeriesSink& sink) {
    Put(sink, tcp.established, 0, tcp.time, {"established"});
    Put(sink, tcp.time_wait, 0, tcp.time, {"time_wait"});
    Put(sink, tcp.other, 0, tcp.time, {"other"});
  });
}

Emit PerTaskState() {
  return With(&Frame::tasks, [](const Sample<Tasks>& tasks, SeriesSink& sink) {
    sink.Add({tasks.running}, tasks.time, {"running"});
    sink.Add({tasks.sleeping}, tasks.time, {"sleeping"});
    sink.Add({tasks.stopped}, tasks.time, {"stopped"});
    sink.Add({tasks.uninterruptible}, tasks.time, {"uninterruptible"});
  });
}

Emit PerPageSize(Count HugePages::*field) {
  return With(&Frame::hugetlb, [field](const Sample<Hugetlb>& hugetlb, SeriesSink& sink) {
    for (const HugePages& pages : hugetlb.page_sizes) {
      if (pages.*field != kUnlimited) Put(sink, pages.*field, 0, hugetlb.time, {pages.page_size});
    }
  });
}

Emit PerDevice(Count DeviceIo::*of_cgroup, DiskField of_disk, uint8_t decimals) {
  return [=](const MetricRow& row, SeriesSink& sink) {
    absl::InlinedVector<std::string, 2> given;
    if (const Sample<BlockIo>* io = of_cgroup != nullptr ? row.Find(&Frame::block_io) : nullptr) {
      for (const DeviceIo& device : io->devices) {
        if (!(device.*of_cgroup)) continue;
        given.push_back(DeviceLabel(*row.frame, device.device));
        sink.Add({*(device.*of_cgroup), decimals}, io->time, {given.back()});
      }
    }
    const Sample<Filesystems>* filesystems = row.frame->filesystems.get();
    if (row.kind != kNodeRow || of_disk == nullptr || filesystems == nullptr) return;
    for (const MountedFilesystem& mounted : filesystems->mounted) {
      if (std::ranges::count(given, mounted.device) > 0) continue;
      // A filesystem without a disk, such as a tmpfs, does no block I/O.
      sink.Add({mounted.disk ? of_disk(*mounted.disk) : 0, decimals}, filesystems->time,
               {mounted.device});
    }
  };
}

void BlockOperations(const MetricRow& row, SeriesSink& sink) {
  const Sample<BlockIo>* io = row.Find(&Frame::block_io);
  if (io == nullptr) return;
  for (const DeviceIo& device : io->devices) {
    const std::string label = DeviceLabel(*row.frame, device.device);
    const std::string major = absl::StrCat(device.device.major);
    const std::string minor = absl::StrCat(device.device.minor);
    const auto put = [&](absl::string_view operation, Count bytes) {
      Put(sink, bytes, 0, io->time, {label, major, minor, operation});
    };
    put("Read", device.read_bytes);
    put("Write", device.written_bytes);
    put("Sync", device.sync_bytes);
    put("Async", device.async_bytes);
    put("Discard", device.discarded_bytes);
    put("Total", device.total_bytes);
  }
}

Emit FilesystemSpace(uint64_t Space::*field) {
  return [field](const MetricRow& row, SeriesSink& sink) {
    const Sample<Filesystems>* filesystems = row.frame->filesystems.get();
    if (filesystems == nullptr) return;
    if (row.kind == kNodeRow) {
      for (const MountedFilesystem& mounted : filesystems->mounted) {
        sink.Add({mounted.space.*field}, mounted.space.time, {mounted.device});
      }
      return;
    }
    const RuntimeFilesystem& layers = filesystems->containers;
    if (!layers.space || (row.endpoint != kCri && !IsCrioCgroup(row.target->cgroup))) return;
    if (field != &Space::used) {
      sink.Add({*layers.space.*field}, layers.space->time, {layers.device});
    } else if (row.endpoint != kCri) {
      const auto with_logs = ContainerStorage(*row.frame, *row.container);
      if (with_logs) sink.Add({with_logs->bytes}, with_logs->time, {layers.device});
    } else if (const Sample<WritableLayer>* layer = row.Find(&Frame::writable_layers)) {
      sink.Add({layer->bytes}, layer->time, {layers.device});
    }
  };
}

void StartTime(const MetricRow& row, SeriesSink& sink) {
  if (row.created_at <= kEpoch) return;
  const auto ns = static_cast<uint64_t>(ToUnixNanos(row.created_at));
  sink.Add(row.endpoint == kResource ? Decimal{ns, kNano} : Decimal{ns / 1'000'000'000}, kEpoch,
           {});
}

Emit LastSeen() {
  return From(&Frame::cpu, [](const Sample<Cpu>& cpu) {
    return static_cast<uint64_t>(ToUnixSeconds(cpu.time));
  });
}

// Kubelet gives a row's CPU and memory one timestamp, and metrics-server keeps only one. So a
// working set that was read at about the same time is served under the CPU's, and then stays as it
// is until that moves: Prometheus rejects a second value for one time.
void WorkingSetBesideCpu(const MetricRow& row, SeriesSink& sink) {
  constexpr Duration kAboutTheSameTime = 1200ms;
  const Sample<Memory>* memory = row.Find(&Frame::memory);
  if (memory == nullptr) return;
  const Sample<Cpu>* cpu = row.Find(&Frame::cpu);
  const bool together =
      cpu != nullptr && std::chrono::abs(cpu->time - memory->time) <= kAboutTheSameTime;
  const WallTime time = together ? cpu->time : memory->time;
  PairedWorkingSet& paired = *row.paired;
  // A step back that is larger than pairing explains is a step of the clock.
  if (time > paired.time || time < paired.time - kAboutTheSameTime) {
    paired = {memory->WorkingSet(), time};
  }
  Put(sink, paired.bytes, 0, paired.time);
}

Emit OfMachine(Count Machine::*field) {
  return With(&Frame::machine, [field](const Machine& machine, SeriesSink& sink) {
    Put(sink, machine.*field, 0, kEpoch,
        {machine.boot_id, machine.machine_id, machine.system_uuid});
  });
}

Emit VersionInfo() {
  return With(&Frame::machine, [](const Machine& machine, SeriesSink& sink) {
    sink.Add({1}, kEpoch, {"", "", "", machine.kernel_version, machine.os_version});
  });
}

void ScrapeError(const MetricRow& row, SeriesSink& sink) {
  sink.Add({row.frame->inventory->layout_unknown ? 1U : 0U}, kEpoch, {});
}

Emit OomKillsByName(bool per_container) {
  return [per_container](const MetricRow& row, SeriesSink& sink) {
    for (const NamedValue& total : OomKillTotals(*row.frame, per_container)) {
      sink.UsePod(total.pod_labels, {});
      if (per_container) {
        sink.Add({total.value}, kEpoch, {total.container, total.namespace_name, total.pod});
      } else {
        sink.Add({total.value}, kEpoch, {total.namespace_name, total.pod});
      }
    }
  };
}

Emit PerSubsystem(uint8_t decimals, Count (*get)(const SubsystemHealth&, MonoTime now)) {
  return [get, decimals](const MetricRow& row, SeriesSink& sink) {
    for (const SubsystemHealth& subsystem : row.health->subsystems) {
      Put(sink, get(subsystem, row.health->now), decimals, kEpoch, {subsystem.name});
    }
  };
}

Emit PerProblem(uint64_t (*get)(const ProblemState&)) {
  return [get](const MetricRow& row, SeriesSink& sink) {
    for (const ProblemState& problem : row.health->problems) {
      sink.Add({get(problem)}, kEpoch, {problem.kind.name});
    }
  };
}

void Calls(const MetricRow& row, SeriesSink& sink) {
  const CallCounts& calls = *row.health->calls;
  sink.Add({calls.answered}, kEpoch, {"answered"});
  sink.Add({calls.forwarded}, kEpoch, {"forwarded"});
  sink.Add({calls.handed_back}, kEpoch, {"handed_back"});
  sink.Add({calls.refused}, kEpoch, {"refused"});
}

void OwnCalls(const MetricRow& row, SeriesSink& sink) {
  for (const auto& [method, count] : row.health->own_calls) sink.Add({count}, kEpoch, {method});
}

void Readers(const MetricRow& row, SeriesSink& sink) {
  for (const ReaderState& reader : row.health->readers) {
    sink.Add({reader.refusal.empty() ? 1U : 0U}, kEpoch, {reader.name, reader.refusal});
  }
}

void LostEvents(const MetricRow& row, SeriesSink& sink) {
  Put(sink, row.health->lost_events, 0, kEpoch);
}

Emit OfProcess(Count OwnUsage::*field, uint8_t decimals) {
  return [field, decimals](const MetricRow& row, SeriesSink& sink) {
    Put(sink, row.health->own.*field, decimals, kEpoch);
  };
}

void PodInfo(const MetricRow& row, SeriesSink& sink) {
  const PodSpec* spec = row.frame->SpecOf(*row.sandbox);
  const Workload& workload = WorkloadOf(*row.frame, *row.sandbox);
  const absl::string_view qos_class = spec != nullptr ? spec->qos_class : absl::string_view();
  sink.Add({1}, kEpoch, {qos_class, row.sandbox->uid, workload.name, workload.kind});
}

void RestartsByContainer(const MetricRow& row, SeriesSink& sink) {
  if (row.frame->is_standalone) return;
  for (const auto& [name, count] : RestartsOf(*row.frame, *row.pod))
    sink.Add({count}, kEpoch, {name});
}

Emit OfSpec(Resources Requirements::*side, Count Resources::*resource, uint8_t decimals) {
  return [=](const MetricRow& row, SeriesSink& sink) {
    const PodSpec* pod = row.frame->SpecOf(*row.sandbox);
    const Requirements* spec = pod;
    if (pod != nullptr && row.container != nullptr) spec = pod->FindContainer(row.container->name);
    if (spec == nullptr || !(spec->*side.*resource)) return;
    const Subject subject(*row.frame, *row.pod, row.container);
    Put(sink, side == &Requirements::limits ? subject.Limit(resource) : subject.Request(resource),
        decimals, kEpoch);
  };
}

Emit OfFigure(Figure figure) {
  return [figure](const MetricRow& row, SeriesSink& sink) {
    const Value value =
        Derive(figure, row.pod != nullptr ? Subject(*row.frame, *row.pod, row.container)
                                          : Subject(*row.frame));
    if (!value) return;
    const bool is_integer = InfoOf(figure).is_integer;
    const auto units = static_cast<uint64_t>(std::round(*value * (is_integer ? 1 : 1e6)));
    Put(sink, units, is_integer ? 0 : kMicro, kEpoch);
  };
}

Emit PerVolume(Count (*get)(const Frame&, const PodVolume&)) {
  return [get](const MetricRow& row, SeriesSink& sink) {
    for (const PodVolume& volume : UniquelyNamedVolumesOf(*row.frame, *row.pod)) {
      Put(sink, get(*row.frame, volume), 0, volume.measured->time, {volume.claim(), volume.name()});
    }
  };
}

}  // namespace cristat::emitters
