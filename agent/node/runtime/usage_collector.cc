#include <algorithm>

#include "agent/node/runtime/collectors.h"
#include "agent/node/runtime/stats_collector.h"
#include "agent/node/sampling/trend.h"

namespace cristat::runtime {
namespace {

Count ToCount(bool present, const v1::Number& number) {
  return present ? Count(number.value()) : std::nullopt;
}

// Works back from the runtime's results to the values that they follow from.
Memory ToMemory(const v1::MemoryUsage& reported, const v1::SwapUsage& swap) {
  Memory memory;
  const uint64_t working_set = reported.working_set().value();
  memory.usage = std::max(working_set, reported.usage().value());
  memory.inactive_file = memory.usage - working_set;
  memory.rss = ToCount(reported.has_rss(), reported.rss());
  memory.own_page_faults = memory.page_faults =
      ToCount(reported.has_page_faults(), reported.page_faults());
  memory.own_major_page_faults = memory.major_page_faults =
      ToCount(reported.has_major_page_faults(), reported.major_page_faults());
  memory.swap = ToCount(swap.has_usage(), swap.usage());
  // containerd says 0 for no limit, and wraps around above one.
  const uint64_t available = reported.available().value();
  if (available > 0 && available < uint64_t{1} << 62) {
    memory.limits.limit = working_set + available;
  }
  return memory;
}

class UsageCollector : public StatsCollector {
 public:
  UsageCollector(const CollectorContext& context, const Client* client, bool can_read_memory)
      : StatsCollector(context, client, &Frame::usage_queries), can_read_memory_(can_read_memory) {}

 private:
  struct State {
    // Only the missing figures are taken, because a series that alternates between two sources
    // could step back.
    bool lacks_cpu = false;
    bool lacks_memory = false;
    CpuRate rate;
  };

  bool ShouldQuery(const Container& container, const Inputs* others) override {
    const Target& target = container.target;
    const bool can_compare = others != nullptr && target.live;
    const bool lacks_cpu =
        container.NeedsRuntimeStats() || (can_compare && others->cpu.IsUnread(target));
    const bool lacks_memory =
        container.NeedsRuntimeStats() || (can_compare && others->memory.IsUnread(target));
    // Where the kernel has no memory controller, the runtime cannot know more.
    if (!lacks_cpu && !(lacks_memory && can_read_memory_)) return false;
    State& state = states_.FindOr(
        target.key, [&] { return State{.rate = CpuRate(1s, target.counting_since)}; });
    state.lacks_cpu = lacks_cpu;
    state.lacks_memory = lacks_memory;
    return true;
  }

  Duration HandleReply(const Container& container, const v1::ContainerStats& stats) override {
    const Key key = container.target.key;
    State& state = *states_.Find(key);
    const v1::CpuUsage& cpu = stats.cpu();
    const Sample<Cpu>* last = cpu_.Find(key);
    // A runtime that answers from a cache repeats itself.
    const bool is_new = last == nullptr || last->time != FromUnixNanos(cpu.time());
    if (state.lacks_cpu && cpu.has_usage_ns() && cpu.time() > 0 && is_new) {
      const uint64_t usage_ns = cpu.usage_ns().value();
      const CpuRate::Rates rates =
          state.rate.Add(Instant::Now().MonoTimeOf(FromUnixNanos(cpu.time())), usage_ns);
      cpu_.Emplace(key, Sample<Cpu>{{.usage_ns = usage_ns,
                                     .nano_cores = rates.latest,
                                     .mean_nano_cores = rates.mean},
                                    FromUnixNanos(cpu.time())});
    }
    const v1::MemoryUsage& memory = stats.memory();
    if (state.lacks_memory && memory.has_working_set() && memory.time() > 0) {
      memory_.Emplace(key,
                      Sample<Memory>{ToMemory(memory, stats.swap()), FromUnixNanos(memory.time())});
    }
    return {};
  }

  void Forget(const Inventory& inventory) override {
    const auto is_known = [&](Key key) { return inventory.Has(key); };
    states_.KeepIf(is_known);
    cpu_.KeepIf(is_known);
    memory_.KeepIf(is_known);
  }

  void Publish() override {
    context_.publisher.Publish(&Frame::cpu, cpu_, &Table<Cpu>::runtime);
    context_.publisher.Publish(&Frame::memory, memory_, &Table<Memory>::runtime);
  }

  const bool can_read_memory_;
  SlotMap<State> states_;
  Samples<Cpu> cpu_;
  Samples<Memory> memory_;
};

}  // namespace

std::unique_ptr<Collector> MakeUsageCollector(const CollectorContext& context, const Client* client,
                                              bool can_read_memory) {
  return std::make_unique<UsageCollector>(context, client, can_read_memory);
}

}  // namespace cristat::runtime
