#include <array>
#include <map>

#include "absl/container/flat_hash_set.h"
#include "agent/collectors/registry.h"

namespace cristat {
namespace {

constexpr Duration kKeptAfterPod = std::chrono::minutes(10);
constexpr size_t kMostNames = 4096;

// Adds up OOM kills by name. It reads nothing itself: a kill shows in the memory samples, or in the
// runtime's reason for an exit, when the cgroup was gone before the next sweep.
class OomKillsCollector : public Collector {
 public:
  explicit OomKillsCollector(const LinuxContext& context) : publisher_(context.publisher) {}

  Outcome Collect(const Inputs& inputs, Scope /*scope*/) override {
    const Inventory& inventory = *inputs.inventory;
    const MonoTime now = MonoNow();
    bool changed = !std::exchange(has_published_, true);
    counted_.KeepIf([&](Key key) { return inventory.Has(key); });
    for (const Pod& pod : inventory.pods) {
      for (const auto& container : pod.containers) {
        changed |= AddKills(inputs.memory, *pod.sandbox, *container, now);
      }
    }
    for (const EndedContainer& ended : inventory.ended) {
      changed |= AddKills(inputs.memory, *ended.sandbox, *ended.container, now);
    }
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

  bool AddKills(const Table<Memory>& samples, const Sandbox& sandbox, const Container& container,
                MonoTime now) {
    const Key key = container.target.key;
    const Sample<Memory>* memory = samples.FindLast(key);
    const uint64_t kills = std::max<uint64_t>(memory != nullptr ? memory->oom_kills.value_or(0) : 0,
                                              container.oom_killed ? 1 : 0);
    if (kills == 0) return false;
    uint64_t& counted = counted_.FindOr(key, [] { return uint64_t{0}; });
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
      return now - entry.second.pod_seen_at > kKeptAfterPod;
    });
    while (totals_.size() > kMostNames) {
      totals_.erase(std::ranges::min_element(
          totals_, {}, [](const auto& entry) { return entry.second.pod_seen_at; }));
    }
    return totals_.size() != before;
  }

  void Publish() {
    Sample<NamedValues> sample{{}, WallNow()};
    for (const auto& [names, total] : totals_) {
      sample.entries.push_back({names[0], names[1], names[2], total.count, total.pod_labels});
    }
    publisher_.Publish(&Frame::oom_kills, std::move(sample));
  }

  Publisher& publisher_;
  bool has_published_ = false;
  SlotMap<uint64_t> counted_;
  // The key is the namespace, the pod and the container.
  std::map<std::array<std::string, 3>, Total> totals_;
};

}  // namespace

std::unique_ptr<Collector> MakeOomKillsCollector(const LinuxContext& context) {
  return std::make_unique<OomKillsCollector>(context);
}

}  // namespace cristat
