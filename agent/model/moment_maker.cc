#include "agent/model/moment_maker.h"

#include "agent/model/derived.h"

namespace cristat {
namespace {

using enum Figure;

// Nearly every pod has a few tiny volumes, for its token and its settings.
constexpr uint64_t kSmallestVolume = 64 << 10;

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
  figures.Set(kMemoryLimit, subject.MemoryLimitBytes());
  figures.Set(kOomKills, subject.OomKills());
  const Memory* memory = subject.frame().memory.Find(subject.target());
  if (memory == nullptr) return;
  figures.Set(kWorkingSetPeak, memory->peak_working_set);
  figures.Set(kRss, memory->rss);
  figures.Set(kCache, memory->cache);
  figures.Set(kSwap, memory->swap);
}

void SetDiskAndNetwork(const Subject& subject, Figures& figures) {
  figures.Set(kDisk, subject.DiskBytes());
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

Entity Describe(const Subject& subject, Entity::Kind kind, const Sandbox* sandbox) {
  Entity entity{.kind = kind, .name = subject.name(), .id = subject.id()};
  if (sandbox == nullptr) return entity;
  entity.namespace_name = sandbox->namespace_name;
  entity.pod = sandbox->name;
  entity.created_at = subject.created_at();
  if (kind != Entity::Kind::kPod) return entity;
  entity.uses_host_network = subject.UsesHostNetwork();
  entity.labels = UsersLabels(*sandbox);
  return entity;
}

}  // namespace

const Moment& MomentMaker::Make(const Frame& frame, UnixNanos time) {
  if (std::exchange(inventory_, frame.inventory) != frame.inventory) entities_ = {};
  moment_.time = moment_.end = time;
  moment_.is_standalone = frame.is_standalone;
  moment_.rows.clear();
  const Subject node(frame);
  AddRow(node, Entity::Kind::kNode, nullptr);
  for (const Subject& pod : node.Children()) {
    AddRow(pod, Entity::Kind::kPod, pod.sandbox());
    for (const Subject& container : pod.Children()) {
      AddRow(container, Entity::Kind::kContainer, pod.sandbox());
    }
    AddVolumes(pod);
  }
  return moment_;
}

void MomentMaker::AddRow(const Subject& subject, Entity::Kind kind, const Sandbox* sandbox) {
  Row& row = moment_.rows.emplace_back();
  row.entity = entities_.FindOr(subject.target().key,
                                [&] { return MakeEntity(Describe(subject, kind, sandbox)); });
  SetCpu(subject, row);
  SetMemory(subject, row.figures);
  SetDiskAndNetwork(subject, row.figures);
  SetTasks(subject, row.figures);
  const auto& samples = subject.frame().processes.main;
  const Sample<Processes>* processes = samples ? samples->Find(subject.target().key) : nullptr;
  // The row shares in the table, so that the list need not be copied.
  if (processes != nullptr && !processes->largest.empty()) row.processes = {samples, processes};
}

void MomentMaker::AddVolumes(const Subject& pod) {
  const Frame& frame = pod.frame();
  const Sandbox& sandbox = *pod.sandbox();
  for (const auto* table : {&frame.local_volumes, &frame.persistent_volumes}) {
    const Volumes* volumes = table->Find(sandbox.pod);
    if (volumes == nullptr) continue;
    for (const Volume& volume : volumes->volumes) {
      if (volume.use.bytes < kSmallestVolume) continue;
      Row& row = moment_.rows.emplace_back();
      row.entity =
          MakeEntity({Entity::Kind::kVolume, sandbox.namespace_name, sandbox.name, volume.name});
      row.figures.Set(kDisk, Count(volume.use.bytes));
      row.figures.Set(kDiskLimit, VolumeCapacity(frame, volume));
    }
  }
}

}  // namespace cristat
