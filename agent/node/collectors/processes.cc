// Keeps a list of each container's largest processes. Listing them is costly, so it is done when
// the CPU and memory samples show a reason: see HasJumped and IsDue.

#include <algorithm>
#include <vector>

#include "agent/base/rate_limit.h"
#include "agent/node/collectors/process_list.h"
#include "agent/node/collectors/registry.h"

namespace cristat {
namespace {

constexpr Duration kActivePeriod = 10s;
constexpr Duration kQuietPeriod = 60s;
constexpr uint64_t kActiveCpuNs = 20'000'000;
constexpr uint64_t kMinMemoryJumpBytes = 4 << 20;
constexpr uint64_t kMinCpuJumpNanoCores = 50'000'000;
constexpr double kHeavyIoBytesPerSecond = 1 << 20;

// The average CPU that listing may take, for one pod and for all.
constexpr double kMaxCoresPerPod = 0.0003;
constexpr double kMaxCores = 0.003;

// Converts CPU time to a RateLimit's unit: how long it takes to earn at this share of a core.
Duration TimeToEarn(Duration cpu, double cores) {
  return std::chrono::duration_cast<Duration>(cpu / cores);
}

class ProcessesCollector : public Collector {
 public:
  explicit ProcessesCollector(const LinuxContext& context) : context_(context) {}

  Outcome Collect(const Inputs& inputs, Scope scope) override {
    // All sweeps begin together, so wait briefly for the CPU and memory samples of this one.
    if (scope == Scope::kAll) {
      is_due_ = true;
      return {.resume_after = std::min<Duration>(100ms, context_.period / 2),
              .pods_behind = pods_behind_};
    }
    if (std::exchange(is_due_, false)) Sweep(inputs);
    // Another user's process may be unreadable, which only leaves its values absent.
    reader_.TakeFaults();
    return {.pods_behind = pods_behind_};
  }

 private:
  // A container's state when its processes were last listed.
  struct ListState {
    ProcessList list;
    std::optional<MonoTime> listed_at;
    int times_listed = 0;
    Count cpu_ns;
    uint64_t memory = 0;  // The lowest usage since then, in bytes.
    uint64_t nano_cores = 0;
    bool was_jump = false;
  };

  struct Candidate {
    bool follows_jump;
    MonoTime listed_at;
    const Pod* pod;
    const Target* target;
  };

  void Sweep(const Inputs& inputs) {
    const Inventory& inventory = *inputs.inventory;
    const MonoTime now = MonoNow();
    bool has_changed = std::exchange(generation_, inventory.generation) != inventory.generation;
    if (has_changed) {
      states_.KeepIf([&](Key key) { return inventory.IsLive(key); });
      pod_limits_.KeepIf([&](Key key) { return inventory.Has(key); });
      samples_.KeepIf([&](Key key) { return inventory.Has(key); });
    }
    inventory.PrefetchTargets();
    states_.Prefetch();
    samples_.Prefetch();
    std::vector<Candidate> candidates;
    for (const Pod& pod : inventory.pods) {
      for (const Container* container : pod.running) {
        const Target& target = container->target;
        if (!target.IsReadable()) continue;
        ListState& state = states_.FindOrAdd(target.key);
        const bool follows_jump =
            state.listed_at ? HasJumped(inputs, target, state, now)
                            : WallNow() - container->created_at < ProcessList::kNewProcessAge;
        if (!follows_jump && !IsDue(inputs, target, state, now)) continue;
        candidates.push_back({follows_jump, state.listed_at.value_or(MonoTime()), &pod, &target});
      }
    }
    std::ranges::sort(candidates, {}, [](const Candidate& candidate) {
      return std::pair(!candidate.follows_jump, candidate.listed_at);
    });
    SlotMap<bool> behind;
    pods_behind_ = 0;
    for (const Candidate& candidate : candidates) {
      const Key pod = candidate.pod->sandbox->pod.key;
      RateLimit& limit = pod_limits_.FindOrAdd(pod, TimeToEarn(10ms, kMaxCoresPerPod));
      if (!limit.Allows({}, now) || !node_limit_.Allows({}, now)) {
        pods_behind_ += std::exchange(behind.FindOrAdd(pod), true) ? 0 : 1;
        continue;
      }
      const Duration cpu_before = ThreadCpuTime();
      has_changed |= List(inputs, candidate);
      const Duration cost = ThreadCpuTime() - cpu_before;
      limit.Charge(TimeToEarn(cost, kMaxCoresPerPod), now);
      // Capped, so that one huge pod cannot keep all the others from being listed.
      node_limit_.Charge(TimeToEarn(std::min<Duration>(cost, 2ms), kMaxCores), now);
    }
    if (!has_changed) return;
    for (const Pod& pod : inventory.pods) SumRates(pod);
    context_.publisher.Publish(&Frame::processes, samples_);
  }

  bool HasJumped(const Inputs& inputs, const Target& target, ListState& state, MonoTime now) const {
    const bool is_old = !state.was_jump || now - *state.listed_at >= kActivePeriod;
    if (const Memory* memory = inputs.memory.Find(target)) {
      state.memory = std::min(state.memory, memory->usage);
      const uint64_t growth = memory->usage - state.memory;
      const uint64_t limit = memory->limits.limit.value_or(kUnlimited);
      if (growth >= std::max(kMinMemoryJumpBytes, state.memory / 10)) return true;
      if (memory->WorkingSet() >= limit / 10 * 8 && (is_old || growth >= limit / 100)) return true;
    }
    if (const Cpu* cpu = inputs.cpu.Find(target)) {
      const uint64_t nano_cores = cpu->nano_cores.value_or(0);
      state.nano_cores = std::min(state.nano_cores, nano_cores);
      if (nano_cores >= 2 * state.nano_cores + kMinCpuJumpNanoCores) return true;
      if (cpu->throttled_ratio > 0 && is_old) return true;
    }
    const Processes* last = samples_.Find(target.key);
    return last != nullptr && last->rate &&
           last->rate->read + last->rate->written >= kHeavyIoBytesPerSecond;
  }

  bool IsDue(const Inputs& inputs, const Target& target, ListState& state, MonoTime now) const {
    if (state.times_listed < 2) return true;  // A rate takes a second list.
    const Cpu* cpu = inputs.cpu.Find(target);
    const Count used = cpu != nullptr ? Remainder(cpu->usage_ns, state.cpu_ns) : std::nullopt;
    const Processes* last = samples_.Find(target.key);
    const bool had_io = last != nullptr && last->rate && last->rate->read + last->rate->written > 0;
    if (used == 0U && !had_io) {
      state.list.NoteIdle(now);
      return false;
    }
    const bool is_active = had_io || used.value_or(kActiveCpuNs) >= kActiveCpuNs;
    return now - *state.listed_at >= (is_active ? kActivePeriod : kQuietPeriod);
  }

  // Returns whether there is a new sample. After a container's death its last one stays.
  bool List(const Inputs& inputs, const Candidate& candidate) {
    const Target& target = *candidate.target;
    ListState& state = *states_.Find(target.key);
    const Instant now = Instant::Now();
    state.listed_at = now.mono;
    state.times_listed = std::min(state.times_listed + 1, 2);
    state.was_jump = candidate.follows_jump;
    if (const Cpu* cpu = inputs.cpu.Find(target)) {
      state.cpu_ns = cpu->usage_ns;
      state.nano_cores = cpu->nano_cores.value_or(0);
    }
    if (const Memory* memory = inputs.memory.Find(target)) state.memory = memory->usage;

    std::optional<Processes> list =
        state.list.Read(context_.host, target.cgroup, context_.has_runtime, reader_);
    Sample<Processes>* last = samples_.Find(target.key);
    if (!list) return last != nullptr && std::exchange(last->rate, std::nullopt);
    list->follows_jump = candidate.follows_jump;
    const Processes before = last != nullptr ? Processes{*last} : Processes();
    AddToPod(before, *list, candidate.pod->sandbox->pod.key, now.wall);
    samples_.Emplace(target.key, Sample<Processes>{*std::move(list), now.wall});
    return true;
  }

  // A pod's counters keep what its earlier containers did.
  void AddToPod(const Processes& before, Processes& list, Key pod, WallTime time) {
    Sample<Processes>& sum = samples_.FindOrAdd(pod);
    sum.time = time;
    for (const auto bytes : {&Processes::read_bytes, &Processes::written_bytes}) {
      if (!(list.*bytes)) list.*bytes = before.*bytes;
      const Count growth = Remainder(list.*bytes, (before.*bytes).value_or(0));
      if (growth) sum.*bytes = (sum.*bytes).value_or(0) + *growth;
    }
  }

  void SumRates(const Pod& pod) {
    Processes* sum = samples_.Find(pod.sandbox->pod.key);
    if (sum == nullptr) return;
    sum->rate.emplace();
    for (const Container* container : pod.running) {
      const Processes* part = samples_.Find(container->target.key);
      if (part == nullptr || !part->rate) return sum->rate.reset();
      sum->rate = {sum->rate->read + part->rate->read, sum->rate->written + part->rate->written};
    }
  }

  const LinuxContext context_;
  procfs::FileReader reader_;
  bool is_due_ = false;
  uint64_t generation_ = 0;
  size_t pods_behind_ = 0;
  RateLimit node_limit_{TimeToEarn(100ms, kMaxCores)};
  SlotMap<RateLimit> pod_limits_;
  SlotMap<ListState> states_;
  Samples<Processes> samples_;
};

}  // namespace

std::unique_ptr<Collector> MakeProcessesCollector(const LinuxContext& context) {
  return std::make_unique<ProcessesCollector>(context);
}

}  // namespace cristat
