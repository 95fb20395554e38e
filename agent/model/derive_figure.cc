#include "agent/model/derive_figure.h"

#include <algorithm>
#include <functional>
#include <span>

#include "agent/model/derived.h"

namespace cristat {
namespace {

Value Scaled(Value value, double parts_per_unit) {
  return value ? *value / parts_per_unit : Value();
}

// `member` is a member of the subject's sample in `table`, or a function of that sample.
template <typename Sampled, typename Member>
Value Of(const Subject& subject, Table<Sampled> Frame::*table, Member member) {
  const Sampled* sample = subject.Find(table);
  return sample != nullptr ? Value(std::invoke(member, *sample)) : Value();
}

// The kernel keeps its counts of periods after a quota has been removed.
template <typename Member>
Value OfQuota(const Subject& subject, Member member) {
  const Cpu* cpu = subject.Find(&Frame::cpu);
  return cpu != nullptr && cpu->limits.HasQuota() ? Value(cpu->*member) : Value();
}

// Either the pod's quota or a container's can throttle, so a pod has the worst of them.
Value Throttling(const Subject& subject, std::optional<float> Cpu::*ratio) {
  Value worst = OfQuota(subject, ratio);
  if (!subject.IsPod()) return worst;
  for (const Subject& child : subject.Children()) worst = std::max(worst, OfQuota(child, ratio));
  return worst;
}

// A pod's own cgroup has no threads, so it has the sum of its containers.
Value Waiting(const Subject& subject, Count CpuWait::*rate) {
  if (subject.container() != nullptr)
    return Scaled(
        Of(subject, &Frame::tasks, [rate](const Tasks& tasks) { return tasks.wait.*rate; }), 1e9);
  if (!subject.IsPod()) return std::nullopt;
  Value sum;
  for (const Subject& child : subject.Children()) {
    const Value part = Waiting(child, rate);
    if (!part) return std::nullopt;
    sum = sum.value_or(0) + *part;
  }
  return sum;
}

Value CpuLimit(const Subject& subject) {
  const Frame& frame = subject.frame();
  if (subject.IsNode() && frame.machine && frame.machine->cpus) return frame.machine->cpus;
  if (subject.spec() != nullptr) return Scaled(subject.Limit(&Resources::millicores), 1e3);
  return Of(subject, &Frame::cpu, [](const Cpu& cpu) { return cpu.limits.Cores(); });
}

Value PressureRatio(const Subject& subject, std::optional<Pressure> Pressures::*resource) {
  return Of(subject, &Frame::pressure, [&](const Pressures& pressures) {
    return pressures.*resource ? (pressures.*resource)->ratio : Value();
  });
}

Value OfKubeletsFilesystem(const Frame& frame, uint64_t Space::*member) {
  if (!frame.filesystems || !frame.filesystems->kubelet) return std::nullopt;
  return *frame.filesystems->kubelet.*member;
}

Value DiskUsed(const Subject& subject) {
  const Frame& frame = subject.frame();
  if (subject.IsNode()) return OfKubeletsFilesystem(frame, &Space::used);
  const auto storage = subject.IsPod() ? EphemeralStorage(frame, *subject.pod())
                                       : ContainerStorage(frame, *subject.container());
  return storage ? storage->bytes : Value();
}

Value DiskLimit(const Subject& subject) {
  if (subject.IsNode()) return OfKubeletsFilesystem(subject.frame(), &Space::capacity);
  return subject.Limit(&Resources::ephemeral_storage);
}

Value DiskRate(const Subject& subject, double IoRate::*direction) {
  const std::optional<IoRate> rate = DiskTrafficOf(subject.frame(), subject.target()).rate;
  return rate ? *rate.*direction : Value();
}

// A pod on the host's network has the node's sample, and no traffic of its own.
const Network* OwnNetwork(const Subject& subject) {
  const bool is_hosts = subject.IsPod() && subject.pod()->sandbox->host_network;
  return is_hosts ? nullptr : subject.Find(&Frame::network);
}

Value TrafficRate(const Subject& subject, double BytesPerSecond::*direction) {
  const Network* network = OwnNetwork(subject);
  return network != nullptr && network->rate ? *network->rate.*direction : Value();
}

Value TrafficTotal(const Subject& subject, Traffic Interface::*direction) {
  const Network* network = OwnNetwork(subject);
  if (network == nullptr) return std::nullopt;
  uint64_t bytes = 0;
  for (const Interface& interface : CountedInterfaces(*network, subject.target().role)) {
    bytes += (interface.*direction).bytes;
  }
  return bytes;
}

Value OomKillCount(const Subject& subject) {
  const Frame& frame = subject.frame();
  if (!frame.oom_kills) return std::nullopt;
  const Pod* own_pod = subject.pod();
  const Container* own = subject.container();
  uint64_t total = OomKillTotal(frame, subject.IsNode() ? nullptr : own_pod->sandbox.get(), own);
  // The totals are a sweep behind the memory samples, and an event must agree with its row.
  const std::vector<ContainerValue>& counted = frame.oom_kills->containers;
  for (const Pod& pod :
       subject.IsNode() ? std::span(frame.inventory->pods) : std::span(own_pod, 1)) {
    for (const auto& container : pod.containers) {
      const uint64_t kills =
          OomKillsOf(*frame.inventory, frame.memory, frame.endings.get(), *container);
      if (kills == 0 || (own != nullptr && container->name != own->name)) continue;
      const auto known = std::ranges::find(counted, container->id, &ContainerValue::id);
      total += kills - std::min(kills, known == counted.end() ? 0 : known->value);
    }
  }
  // Kills are found in the memory samples, so without one a total of 0 would be a guess.
  return total > 0 || subject.Find(&Frame::memory) != nullptr ? total : Value();
}

// A pod has the sum of its containers' restarts, whether or not they run.
Value RestartCount(const Subject& subject) {
  if (subject.IsNode() || subject.frame().is_standalone) return std::nullopt;
  if (!subject.IsPod()) return subject.container()->attempt;
  uint64_t restarts = 0;
  // Nearly no pod has any, and counting by name allocates.
  const auto& all = subject.pod()->containers;
  const PodSpec* spec = subject.frame().SpecOf(*subject.pod()->sandbox);
  if (std::ranges::none_of(all, &Container::attempt) &&
      (spec == nullptr || std::ranges::none_of(spec->containers, &ContainerSpec::restarts))) {
    return 0;
  }
  for (const auto& [name, count] : RestartsOf(subject.frame(), *subject.pod())) restarts += count;
  return restarts;
}

Count ThreadLimit(const Pids& pids) {
  return pids.thread_limit != kUnlimited ? pids.thread_limit : Count();
}

}  // namespace

Value Derive(Figure figure, const Subject& subject) {
  using enum Figure;
  // clang-format off
  switch (figure) {
    case kCpu:              return Scaled(Of(subject, &Frame::cpu, &Cpu::nano_cores), 1e9);
    case kCpuPeak:          return Scaled(Of(subject, &Frame::cpu, &Cpu::peak_nano_cores), 1e9);
    case kCpuTime:          return Scaled(Of(subject, &Frame::cpu, &Cpu::usage_ns), 1e9);
    case kCpuRequest:       return Scaled(subject.Request(&Resources::millicores), 1e3);
    case kCpuLimit:         return CpuLimit(subject);
    case kThrottled:        return Throttling(subject, &Cpu::throttled_ratio);
    case kRecentThrottled:  return Throttling(subject, &Cpu::recent_throttled_ratio);
    case kPeriods:          return OfQuota(subject, &Cpu::periods);
    case kThrottledPeriods: return OfQuota(subject, &Cpu::throttled_periods);
    case kThrottledTime:    return Scaled(OfQuota(subject, &Cpu::throttled_ns), 1e9);
    case kCpuWait:          return Waiting(subject, &CpuWait::nano_cores);
    case kWaitingThreads:   return Waiting(subject, &CpuWait::nano_waiting_threads);

    case kWorkingSet:       return Of(subject, &Frame::memory, &Memory::WorkingSet);
    case kWorkingSetPeak:   return Of(subject, &Frame::memory, &Memory::peak_working_set);
    case kUnreclaimable:    return Of(subject, &Frame::memory, &Memory::Unreclaimable);
    case kMemoryHighWater:  return Of(subject, &Frame::memory, &Memory::high_water);
    case kRss:              return Of(subject, &Frame::memory, &Memory::rss);
    case kCache:            return Of(subject, &Frame::memory, &Memory::cache);
    case kSwap:             return Of(subject, &Frame::memory, &Memory::swap);
    case kMemoryRequest:    return subject.Request(&Resources::memory);
    case kMemoryLimit:      return subject.Limit(&Resources::memory);
    case kOomKills:         return OomKillCount(subject);
    case kNewOomKills:      return std::nullopt;  // No one frame shows it. See AddOomKills.

    case kCpuPressure:      return PressureRatio(subject, &Pressures::cpu);
    case kMemoryPressure:   return PressureRatio(subject, &Pressures::memory);
    case kIoPressure:       return PressureRatio(subject, &Pressures::io);

    case kDisk:             return DiskUsed(subject);
    case kDiskRequest:      return subject.Request(&Resources::ephemeral_storage);
    case kDiskLimit:        return DiskLimit(subject);
    case kRead:             return DiskTrafficOf(subject.frame(), subject.target()).read_bytes;
    case kWritten:          return DiskTrafficOf(subject.frame(), subject.target()).written_bytes;
    case kReadRate:         return DiskRate(subject, &IoRate::read);
    case kWriteRate:        return DiskRate(subject, &IoRate::written);

    case kReceived:         return TrafficTotal(subject, &Interface::received);
    case kSent:             return TrafficTotal(subject, &Interface::sent);
    case kReceiveRate:      return TrafficRate(subject, &BytesPerSecond::received);
    case kSendRate:         return TrafficRate(subject, &BytesPerSecond::sent);

    case kThreads:          return Of(subject, &Frame::pids, &Pids::threads);
    case kThreadLimit:      return Of(subject, &Frame::pids, ThreadLimit);
    case kRestarts:         return RestartCount(subject);

    // Only the cluster's server knows these, and adds them to the present.
    case kCpuAllocatable:
    case kMemoryAllocatable: return std::nullopt;
  }
  // clang-format on
  return std::nullopt;
}

}  // namespace cristat
