#include <map>

#include "absl/container/flat_hash_set.h"
#include "agent/model/derived.h"
#include "agent/node/collectors/ending_log.h"
#include "agent/node/collectors/registry.h"

namespace cristat {
namespace {

constexpr Duration kRetentionAfterPod = 10min;
constexpr size_t kMaxNames = 4096;

// Totals OOM kills by pod and container name, across restarts. Works from the memory collector's
// samples and from the kernel's hooks, whose reports it publishes too. It also runs at each change
// of the inventory, so a container's last figures reach the frame together with its exit.
class OomKillsCollector : public Collector {
 public:
  explicit OomKillsCollector(const LinuxContext& context)
      : publisher_(context.publisher), hooks_(context.bpf.endings()), log_(context.has_runtime) {}

  Outcome Collect(const Inputs& inputs, Scope /*scope*/) override {
    const Inventory& inventory = *inputs.inventory;
    const MonoTime now = MonoNow();
    if (hooks_ != nullptr) DrainHooks();
    bool changed = !std::exchange(has_published_, true);
    counted_.KeepIf([&](Key key) { return inventory.Has(key); });
    if (inputs.carryover && !std::exchange(has_inherited_, true)) {
      Inherit(*inputs.carryover, inventory);
      changed = true;
    }
    ForEachContainer(inventory, [&](const Sandbox& sandbox, const Container& container) {
      changed |= AddKills(inputs, sandbox, container, now);
    });
    changed |= Expire(inventory, now);
    if (changed) Publish();
    return {};
  }

 private:
  struct Total {
    uint64_t count = 0;
    MonoTime pod_seen_at;
    Labels pod_labels;
  };

  void DrainHooks() {
    // A time taken before the drain could be earlier than the kill, if this thread stalled.
    hooks_->Drain([&](const EndingRecord& record, const std::string& cgroup) {
      return log_.Add(record, cgroup, Instant::Now());
    });
    const Instant now = Instant::Now();
    if (log_.Settle(now.mono)) publisher_.Publish(&Frame::endings, {log_.endings(), now.wall});
  }

  uint64_t& Counted(const Container& container) {
    return counted_.FindOr(container.target.key, [&] { return ContainerValue{container.id}; })
        .value;
  }

  void Inherit(const Carryover& carryover, const Inventory& inventory) {
    const MonoTime seen_at = Instant::Now().MonoTimeOf(carryover.time);
    for (const NamedValue& entry : carryover.oom_kills.entries) {
      const Names names{entry.namespace_name, entry.pod, entry.container};
      totals_.try_emplace(names, Total{0, seen_at, entry.pod_labels}).first->second.count +=
          entry.value;
    }
    // A container that outlived the previous agent still shows its old kills: do not count them
    // twice.
    const auto& earlier = carryover.oom_kills.containers;
    ForEachContainer(inventory, [&](const Sandbox& sandbox, const Container& container) {
      const auto known = std::ranges::find(earlier, container.id, &ContainerValue::id);
      const auto total = totals_.find({sandbox.namespace_name, sandbox.name, container.name});
      if (known == earlier.end() || total == totals_.end()) return;
      uint64_t& counted = Counted(container);
      total->second.count -= std::min(counted, known->value);
      counted = std::max(counted, known->value);
    });
  }

  bool AddKills(const Inputs& inputs, const Sandbox& sandbox, const Container& container,
                MonoTime now) {
    const uint64_t kills = OomKillsOf(*inputs.inventory, inputs.memory, &log_.endings(), container);
    if (kills == 0) return false;
    uint64_t& counted = Counted(container);
    if (kills <= counted) return false;
    Total& total = totals_[{sandbox.namespace_name, sandbox.name, container.name}];
    total.count += kills - std::exchange(counted, kills);
    total.pod_seen_at = now;
    total.pod_labels = sandbox.labels;
    return true;
  }

  bool Expire(const Inventory& inventory, MonoTime now) {
    if (totals_.empty()) return false;
    absl::flat_hash_set<std::pair<absl::string_view, absl::string_view>> pods;
    for (const Pod& pod : inventory.pods) {
      pods.emplace(pod.sandbox->namespace_name, pod.sandbox->name);
    }
    for (auto& [names, total] : totals_) {
      if (pods.contains({names[0], names[1]})) total.pod_seen_at = now;
    }
    const size_t before = totals_.size();
    std::erase_if(totals_, [now](const auto& entry) {
      return now - entry.second.pod_seen_at > kRetentionAfterPod;
    });
    while (totals_.size() > kMaxNames) {
      totals_.erase(std::ranges::min_element(
          totals_, {}, [](const auto& entry) { return entry.second.pod_seen_at; }));
    }
    return totals_.size() != before;
  }

  void Publish() {
    Sample<OomKills> sample{{}, WallNow()};
    for (const auto& [names, total] : totals_) {
      sample.entries.push_back({names[0], names[1], names[2], total.count, total.pod_labels});
    }
    counted_.ForEach([&](Key, const ContainerValue& kills) { sample.containers.push_back(kills); });
    publisher_.Publish(&Frame::oom_kills, std::move(sample));
  }

  Publisher& publisher_;
  bpf::EndingHooks* hooks_;
  EndingLog log_;
  bool has_published_ = false;
  bool has_inherited_ = false;
  SlotMap<ContainerValue> counted_;
  std::map<Names, Total> totals_;
};

}  // namespace

std::unique_ptr<Collector> MakeOomKillsCollector(const LinuxContext& context) {
  return std::make_unique<OomKillsCollector>(context);
}

}  // namespace cristat
