// The figures that the host cannot tell, taken from the runtime one container at a time: a stuck
// shim would fail a list of them all.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "agent/base/problems.h"
#include "agent/collectors/collector.h"
#include "agent/collectors/trend.h"
#include "agent/model/derived.h"
#include "proto/cri.pb.h"

namespace cristat {
namespace {

constexpr Duration kTimeout = std::chrono::seconds(1);
constexpr Duration kRestAfterTimeout = std::chrono::seconds(10);
// Calls about a container that has just ended fail too, until the inventory shows that.
constexpr Duration kToleratedFailure = std::chrono::seconds(3);
// The runtime's answers are costly, so a sweep is followed by a rest.
constexpr int kRestPerSweep = 9;
constexpr Duration kLongestRest = std::chrono::seconds(10);

Count ToCount(bool present, const v1::Number& number) {
  return present ? Count(number.value()) : std::nullopt;
}

MonoTime MonoTimeOf(UnixNanos past) {
  return MonoNow() - Duration(std::max<UnixNanos>(0, WallNow() - past));
}

class RuntimeCollector : public Collector {
 public:
  explicit RuntimeCollector(const CollectorContext& context) : context_(context) {}

  Outcome Collect(const Inventory& inventory, Scope scope) final {
    if (context_.runtime == nullptr) return {};
    const MonoTime start = MonoNow();
    const bool is_sweep = scope == Scope::kAll && start >= rest_until_;
    const bool inventory_changed =
        std::exchange(generation_, inventory.generation) != inventory.generation;
    if (inventory_changed) {
      not_before_.KeepIf([&](Key key) { return inventory.Has(key); });
      failing_since_.KeepIf([&](Key key) { return inventory.Has(key); });
      Forget(inventory);
    }

    // Only a complete frame shows what the other collectors have failed to read.
    const std::shared_ptr<const Frame> frame = is_sweep ? context_.store.LatestComplete() : nullptr;
    std::vector<const Container*> asked;
    std::vector<std::string> requests;
    for (const Pod& pod : inventory.pods) {
      for (const auto& container : pod.containers) {
        if (!Wants(*container, frame.get())) continue;
        const MonoTime* not_before = not_before_.Find(container->target.key);
        if (not_before != nullptr && (!is_sweep || start < *not_before)) continue;
        asked.push_back(container.get());
        requests.push_back(runtime::RequestFor(container->id));
      }
    }
    Outcome outcome;
    MonoTime last_answer = start;
    context_.runtime->CallEach(
        runtime::kRuntimeService, "ContainerStats", requests, kTimeout,
        [&](size_t i, const absl::StatusOr<std::string>& reply) {
          const auto stats = runtime::Client::Decode<v1::ContainerStatsResponse>(reply);
          const bool timed_out = absl::IsDeadlineExceeded(stats.status());
          const Key key = asked[i]->target.key;
          not_before_.Emplace(key, start + (timed_out ? kRestAfterTimeout : Duration(0)));
          if (!timed_out) last_answer = MonoNow();
          NoteAsked(key);
          auto& failing_since =
              failing_since_.FindOr(key, [] { return std::optional<MonoTime>(); });
          if (stats.ok() && stats->items_size() == 1) {
            failing_since.reset();
            Take(*asked[i], stats->items(0));
            not_before_.Emplace(key, start + PauseAfter(*asked[i], stats->items(0)));
            return;
          }
          failing_since = failing_since.value_or(start);
          if (timed_out || start - *failing_since >= kToleratedFailure) {
            outcome.faults.Add(
                absl::StrCat("container ", asked[i]->id),
                timed_out ? "the runtime does not answer" : "the runtime gives no stats");
          }
        });
    if (is_sweep) {
      rest_until_ = last_answer + std::min((last_answer - start) * kRestPerSweep, kLongestRest);
    }
    if (!asked.empty() || inventory_changed) Publish(context_.store);
    if (frame != nullptr) AfterSweep(inventory, *frame);
    return outcome;
  }

 protected:
  const CollectorContext& context_;

 private:
  virtual bool Wants(const Container& container, const Frame* frame) = 0;
  virtual void Take(const Container& container, const v1::ContainerStats& stats) = 0;
  virtual Duration PauseAfter(const Container& /*container*/,
                              const v1::ContainerStats& /*stats*/) const {
    return {};
  }
  virtual void NoteAsked(Key key) = 0;
  virtual void AfterSweep(const Inventory& /*inventory*/, const Frame& /*frame*/) {}
  virtual void Forget(const Inventory& inventory) = 0;
  virtual void Publish(Store& store) = 0;

  uint64_t generation_ = 0;
  SlotMap<MonoTime> not_before_;
  SlotMap<std::optional<MonoTime>> failing_since_;
  MonoTime rest_until_;
};

// CPU and memory of containers that have no cgroup, or one that cannot be read.
class RuntimeUsageCollector : public RuntimeCollector {
 public:
  explicit RuntimeUsageCollector(const CollectorContext& context)
      : RuntimeCollector(context),
        has_memory_controller_(context.host.layout.Find(cgroups::Controller::kMemory)) {}

 private:
  bool Wants(const Container& container, const Frame* frame) override {
    const Target& target = container.target;
    Lacking lacking{container.NeedsRuntimeStats(), container.NeedsRuntimeStats()};
    if (frame != nullptr && target.live) {
      lacking.cpu |= frame->IsUnread<Cpu>(target);
      lacking.memory |= has_memory_controller_ && frame->IsUnread<Memory>(target);
    }
    if (!lacking.cpu && !lacking.memory) return false;
    lacking_.Emplace(target.key, lacking);
    return true;
  }

  void Take(const Container& container, const v1::ContainerStats& stats) override {
    const Key key = container.target.key;
    // A series that came from two sources in turn could step back.
    const bool lacks_cpu = lacking_.Find(key)->cpu;
    const bool lacks_memory = lacking_.Find(key)->memory || !has_memory_controller_;
    if (const v1::CpuUsage& told = stats.cpu();
        lacks_cpu && told.has_usage_ns() && told.time() > 0) {
      const uint64_t usage_ns = told.usage_ns().value();
      const Sample<Cpu>* last = cpu_.Find(key);
      // A runtime that answers from a cache repeats itself.
      if (last == nullptr || last->time != told.time()) {
        Rates& rates = rates_.FindOr(
            key, [&] { return Rates{.mean = CpuMean(container.target.counting_since)}; });
        const MonoTime time = MonoTimeOf(told.time());
        cpu_.Emplace(
            key,
            Sample<Cpu>{
                {{usage_ns}, {}, rates.second.Add(time, usage_ns), rates.mean.Add(time, usage_ns)},
                told.time()});
      }
    }
    if (const v1::MemoryUsage& told = stats.memory();
        lacks_memory && told.has_working_set() && told.time() > 0) {
      memory_.Emplace(key, Sample<Memory>{ToMemory(told, stats.swap()), told.time()});
    }
  }

  // Works back from the runtime's results to the figures that they follow from.
  static Memory ToMemory(const v1::MemoryUsage& told, const v1::SwapUsage& swap) {
    Memory memory;
    const uint64_t working_set = told.working_set().value();
    memory.usage = std::max(working_set, told.usage().value());
    memory.inactive_file = memory.usage - working_set;
    memory.rss = ToCount(told.has_rss(), told.rss());
    memory.own_page_faults = memory.page_faults =
        ToCount(told.has_page_faults(), told.page_faults());
    memory.own_major_page_faults = memory.major_page_faults =
        ToCount(told.has_major_page_faults(), told.major_page_faults());
    memory.swap = ToCount(swap.has_usage(), swap.usage());
    // containerd says 0 for no limit, and wraps around above one.
    const uint64_t available = told.available().value();
    if (available > 0 && available < uint64_t{1} << 62) {
      memory.limits.limit = working_set + available;
    }
    return memory;
  }

  void NoteAsked(Key key) override { asked_.Emplace(key); }

  void Forget(const Inventory& inventory) override {
    const auto is_known = [&](Key key) { return inventory.Has(key); };
    rates_.KeepIf(is_known);
    lacking_.KeepIf(is_known);
    cpu_.KeepIf(is_known);
    memory_.KeepIf(is_known);
    asked_.KeepIf(is_known);
  }

  void Publish(Store& store) override {
    store.Publish(cpu_, Supplier::kRuntime);
    store.Publish(memory_, Supplier::kRuntime);
    store.Publish(asked_);
  }

  struct Lacking {
    bool cpu;
    bool memory;
  };

  struct Rates {
    CpuRate second{std::chrono::seconds(1)};
    CpuMean mean;
  };

  const bool has_memory_controller_;
  SlotMap<Lacking> lacking_;
  SlotMap<Rates> rates_;
  Table<Cpu> cpu_;
  Table<Memory> memory_;
  Table<AskedOfRuntime> asked_;
};

// The writable layers that the disk collector has no fresh figure for, whatever the reason. Without
// one, kubelet would not evict a pod that fills the disk.
class RuntimeLayerCollector : public RuntimeCollector {
 public:
  explicit RuntimeLayerCollector(const CollectorContext& context) : RuntimeCollector(context) {
    if (context.runtime != nullptr) context.store.Publish(asked_);
  }

 private:
  static constexpr Duration kFirstWalkAllowance = std::chrono::seconds(1);
  static constexpr Duration kUselessAge = std::chrono::minutes(1);

  // Whoever makes the disk collector slow, or switches it off, wants to save that work. So the
  // runtime is then asked only while someone who could be kubelet calls for stats.
  bool IsNeeded() const {
    return context_.disk_period.value_or(Duration::max()) <= kLayerPeriod ||
           context_.store.HasStatsCallers();
  }

  bool Wants(const Container& container, const Frame* frame) override {
    if (!container.target.live) return false;
    const Key key = container.target.key;
    const MonoTime first_seen = first_seen_.FindOr(key, MonoNow);
    if (container.writable_layer.empty() && context_.disk_period)
      return IsNeeded() || !asked_.Find(key);
    if (frame == nullptr || !IsNeeded()) return false;
    const WritableLayer* own = frame->FindFrom<WritableLayer>(Supplier::kMain, key);
    return own != nullptr ? MonoNow() - own->read_at > kFreshLayerAge
                          : MonoNow() - first_seen > kFirstWalkAllowance;
  }

  void Take(const Container& container, const v1::ContainerStats& stats) override {
    const v1::FilesystemUsage& told = stats.writable_layer();
    // Before its first walk containerd says 0 bytes, at time 0.
    if (!told.has_used_bytes() || told.time() <= 0) return;
    const DiskUse use{told.used_bytes().value(), told.used_inodes().value()};
    layers_.Emplace(container.target.key,
                    Sample<WritableLayer>{{use, MonoTimeOf(told.time())}, told.time()});
  }

  // containerd counts each layer every 10 s. Asking just after that gives its figure as early as
  // kubelet would have had it, for one call. The longer it is overdue, the less often it is asked.
  Duration PauseAfter(const Container& container, const v1::ContainerStats& stats) const override {
    const UnixNanos counted_at = std::max(stats.writable_layer().time(), container.created_at);
    const bool was_counted = stats.writable_layer().time() > 0;
    const Duration until_due = kLayerPeriod - Duration(WallNow() - counted_at);
    if (!was_counted && until_due > Duration(0)) return {};
    const Duration longest = std::min(kLayerPeriod, context_.disk_period.value_or(kLayerPeriod));
    return std::min(std::chrono::abs(until_due), longest - std::chrono::milliseconds(100));
  }

  void NoteAsked(Key key) override {
    asked_.Emplace(key, Sample<LayerAskedOfRuntime>{{MonoNow()}});
  }

  void AfterSweep(const Inventory& inventory, const Frame& frame) override {
    std::string detail;
    for (const Pod& pod : inventory.pods) {
      for (const Container* container : pod.running) {
        const WritableLayer* layer = frame.FindLast<WritableLayer>(container->target.key);
        const MonoTime known_at =
            layer != nullptr ? layer->read_at : first_seen_.FindOr(container->target.key, MonoNow);
        const LayerAskedOfRuntime* asked = asked_.Find(container->target.key);
        if (asked == nullptr || asked->asked_at - known_at < kUselessAge || !IsNeeded()) continue;
        detail = absl::StrCat("neither cristat nor the runtime has counted the writable layer of ",
                              pod.sandbox->namespace_name, "/", pod.sandbox->name, "/",
                              container->name, " in the last minute");
      }
    }
    UpdateProblem(Problem::kLayers, detail);
  }

  void Forget(const Inventory& inventory) override {
    const auto is_known = [&](Key key) { return inventory.Has(key); };
    layers_.KeepIf(is_known);
    asked_.KeepIf(is_known);
    first_seen_.KeepIf(is_known);
  }

  void Publish(Store& store) override {
    store.Publish(layers_, Supplier::kRuntime);
    store.Publish(asked_);
  }

  SlotMap<MonoTime> first_seen_;
  Table<WritableLayer> layers_;
  Table<LayerAskedOfRuntime> asked_;
};

}  // namespace

std::unique_ptr<Collector> MakeRuntimeUsageCollector(const CollectorContext& context) {
  return std::make_unique<RuntimeUsageCollector>(context);
}

std::unique_ptr<Collector> MakeRuntimeLayerCollector(const CollectorContext& context) {
  return std::make_unique<RuntimeLayerCollector>(context);
}

}  // namespace cristat
