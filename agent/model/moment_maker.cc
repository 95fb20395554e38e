#include "agent/model/moment_maker.h"

#include "agent/model/derived.h"
#include "agent/model/pod_volumes.h"

namespace cristat {
namespace {

using enum Figure;

// Nearly every pod has a few tiny volumes, for its token and its settings.
constexpr uint64_t kMinVolume = 64 << 10;

Value FromNanos(Count nanos) { return nanos ? static_cast<double>(*nanos) / 1e9 : Value(); }

void SetCpu(const Subject& subject, Row& row) {
  Figures& figures = row.figures;
  figures.Set(kCpu, subject.CpuCores());
  figures.Set(kCpuRequest, subject.CpuRequestCores());
  figures.Set(kCpuLimit, subject.CpuLimitCores());
  figures.Set(kThrottled, subject.ThrottledRatio(&Cpu::throttled_ratio));
  figures.Set(kRecentThrottled, subject.ThrottledRatio(&Cpu::recent_throttled_ratio));
  const Sample<Cpu>* cpu = subject.frame().cpu.Find(subject.target());
  if (cpu == nullptr) return;
  row.time = cpu->time;
  figures.Set(kCpuPeak, FromNanos(cpu->peak_nano_cores));
  figures.Set(kCpuTime, FromNanos(cpu->usage_ns));
  if (!cpu->limits.HasQuota()) return;
  figures.Set(kPeriods, cpu->periods);
  figures.Set(kThrottledPeriods, cpu->throttled_periods);
  figures.Set(kThrottledTime, FromNanos(cpu->throttled_ns));
}

void SetMemory(const Subject& subject, Figures& figures) {
  figures.Set(kWorkingSet, subject.WorkingSetBytes());
  figures.Set(kMemoryRequest, subject.MemoryRequestBytes());
  figures.Set(kMemoryLimit, subject.MemoryLimitBytes());
  figures.Set(kOomKills, subject.OomKills());
  const Memory* memory = subject.frame().memory.Find(subject.target());
  if (memory == nullptr) return;
  figures.Set(kWorkingSetPeak, memory->peak_working_set);
  figures.Set(kUnreclaimable, memory->Unreclaimable());
  figures.Set(kMemoryHighWater, memory->high_water);
  figures.Set(kRss, memory->rss);
  figures.Set(kCache, memory->cache);
  figures.Set(kSwap, memory->swap);
}

void SetDiskAndNetwork(const Subject& subject, Figures& figures) {
  figures.Set(kDisk, subject.DiskBytes());
  figures.Set(kDiskRequest, subject.DiskRequestBytes());
  figures.Set(kDiskLimit, subject.DiskLimitBytes());
  const DiskTraffic disk = DiskTrafficOf(subject.frame(), subject.target());
  figures.Set(kRead, disk.read_bytes);
  figures.Set(kWritten, disk.written_bytes);
  if (disk.rate) {
    figures.Set(kReadRate, disk.rate->read);
    figures.Set(kWriteRate, disk.rate->written);
  }
  figures.Set(kReceiveRate, subject.NetworkRate(&BytesPerSecond::received));
  figures.Set(kSendRate, subject.NetworkRate(&BytesPerSecond::sent));
  if (const Network* network = subject.OwnNetwork()) {
    figures.Set(kReceived, Count(network->interfaces.front().received.bytes));
    figures.Set(kSent, Count(network->interfaces.front().sent.bytes));
  }
}

void SetTasks(const Subject& subject, Figures& figures) {
  figures.Set(kCpuPressure, subject.PressureRatio(&Pressures::cpu));
  figures.Set(kMemoryPressure, subject.PressureRatio(&Pressures::memory));
  figures.Set(kIoPressure, subject.PressureRatio(&Pressures::io));
  figures.Set(kRestarts, subject.Restarts());
  const Pids* pids = subject.frame().pids.Find(subject.target());
  if (pids == nullptr) return;
  figures.Set(kThreads, pids->threads);
  if (pids->thread_limit != kUnlimited) figures.Set(kThreadLimit, pids->thread_limit);
}

// A pod's counters are those of its cgroup, which a new sandbox takes over.
Entity Describe(const Frame& frame, const Sandbox& sandbox) {
  const PodSpec* spec = frame.SpecOf(sandbox);
  return {Entity::Kind::kPod,
          sandbox.namespace_name,
          sandbox.name,
          sandbox.name,
          sandbox.id,
          sandbox.cgroup_created_at != kEpoch ? sandbox.cgroup_created_at : sandbox.created_at,
          UsersLabels(sandbox),
          sandbox.host_network,
          WorkloadOf(frame, sandbox),
          spec != nullptr ? spec->qos_class : "",
          sandbox.display_name};
}

Entity Describe(const Sandbox& sandbox, const Identity& container) {
  return {Entity::Kind::kContainer, sandbox.namespace_name, sandbox.name,
          container.name,           container.id,           container.created_at};
}

}  // namespace

const Moment& MomentMaker::Make(const Frame& frame, WallTime time) {
  if (std::exchange(inventory_, frame.inventory) != frame.inventory) entities_ = {};
  if (std::exchange(specs_, frame.pod_specs) != frame.pod_specs) entities_ = {};
  moment_.time = moment_.end = time;
  moment_.is_standalone = frame.is_standalone;
  moment_.rows.clear();
  const Subject node(frame);
  AddRow(node, [&] { return Entity{.name = frame.node_name}; });
  for (const Subject& pod : node.Children()) {
    const Sandbox& sandbox = *pod.pod()->sandbox;
    AddRow(pod, [&] { return Describe(frame, sandbox); });
    for (const Subject& container : pod.Children()) {
      AddRow(container, [&] { return Describe(sandbox, *container.identity()); });
    }
    AddVolumes(pod);
  }
  return moment_;
}

void MomentMaker::AddRow(const Subject& subject, absl::FunctionRef<Entity()> describe) {
  Row& row = moment_.rows.emplace_back();
  row.entity = entities_.FindOr(subject.target().key, [&] { return MakeEntity(describe()); });
  SetCpu(subject, row);
  SetMemory(subject, row.figures);
  SetDiskAndNetwork(subject, row.figures);
  SetTasks(subject, row.figures);
  const auto& samples = subject.frame().processes.main;
  const Sample<Processes>* processes = samples ? samples->Find(subject.target().key) : nullptr;
  // The row shares in the table, so that the list need not be copied.
  if (processes != nullptr && !processes->largest.empty()) row.processes = {samples, processes};
}

void MomentMaker::AddOomKills(const Frame& frame, MonoTime now, const std::vector<OomKill>& kills) {
  // The totals lag a sweep behind, so the row of a container that has died stays for a few seconds.
  constexpr Duration kUntilCounted = std::chrono::seconds(5);
  for (const EndedContainer& ended : frame.inventory->ended) {
    if (now - ended.ended_at > kUntilCounted || frame.is_standalone) continue;
    if (OomKillTotal(frame, ended.sandbox.get(), ended.container.get()) == 0) continue;
    VictimRow(frame, *ended.sandbox, nullptr);
    VictimRow(frame, *ended.sandbox, ended.container.get());
  }
  for (const OomKill& kill : kills) {
    const auto count = [&](Row& row) {
      row.figures.Add(kNewOomKills, static_cast<double>(kill.count));
      row.figures.Set(kOomKills, std::max(row.figures[kOomKills], row.figures[kNewOomKills]));
    };
    count(moment_.rows.front());
    count(VictimRow(frame, *kill.sandbox, nullptr));
    if (!frame.is_standalone) count(VictimRow(frame, *kill.sandbox, kill.container));
  }
  for (Row& row : moment_.rows) {
    if (row.figures[kOomKills]) row.figures.Add(kNewOomKills, 0);
  }
}

Row& MomentMaker::VictimRow(const Frame& frame, const Sandbox& sandbox,
                            const Container* container) {
  const auto entity =
      MakeEntity(container != nullptr ? Describe(sandbox, *container) : Describe(frame, sandbox));
  const auto found = std::ranges::find(
      moment_.rows, entity->key, [](const Row& row) -> auto& { return row.entity->key; });
  if (found != moment_.rows.end()) return *found;
  Row& row = moment_.rows.emplace_back(Row{entity});
  row.figures.Set(kOomKills, Count(OomKillTotal(frame, &sandbox, container)));
  return row;
}

void MomentMaker::AddVolumes(const Subject& pod) {
  const Frame& frame = pod.frame();
  const Sandbox& sandbox = *pod.pod()->sandbox;
  for (const PodVolume& volume : UniquelyNamedVolumesOf(frame, *pod.pod())) {
    const Volume& measured = *volume.measured;
    if (measured.use.bytes < kMinVolume) continue;
    Row& row = moment_.rows.emplace_back();
    row.entity =
        MakeEntity({Entity::Kind::kVolume, sandbox.namespace_name, sandbox.name, volume.name()});
    row.figures.Set(kDisk, Count(measured.use.bytes));
    row.figures.Set(kDiskLimit,
                    volume.size_limit() ? volume.size_limit() : VolumeCapacity(frame, measured));
  }
}

}  // namespace cristat
