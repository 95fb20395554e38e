#include <algorithm>

#include "absl/strings/str_cat.h"
#include "agent/base/problems.h"
#include "agent/model/derived.h"
#include "agent/node/runtime/collectors.h"
#include "agent/node/runtime/stats_collector.h"

namespace cristat::runtime {
namespace {

constexpr Duration kFirstWalkGracePeriod = 1s;
constexpr Duration kMaxLayerAge = 1min;
constexpr Duration kSlowPeriod = 1min;

class LayerCollector : public StatsCollector {
 public:
  LayerCollector(const CollectorContext& context, const Client* client)
      : StatsCollector(context, client, &Frame::layer_queries) {
    // Even empty, the table tells the server that there is a runtime to fall back on.
    if (client != nullptr) context.publisher.Publish(&Frame::layer_queries, queries_);
  }

 private:
  // A user who slows the disk collector down, or switches it off, wants to save that work. So the
  // runtime is then asked only while stats calls come in, which could be kubelet's.
  bool IsNeeded(const Inputs* others) const {
    return context_.disk_period.value_or(Duration::max()) <= kLayerPeriod ||
           (others != nullptr && others->has_stats_callers);
  }

  bool ShouldQuery(const Container& container, const Inputs* others) override {
    if (!container.target.live) return false;
    if (others != nullptr) has_stats_callers_ = others->has_stats_callers;
    const Key key = container.target.key;
    const MonoTime first_seen = first_seen_.FindOr(key, MonoNow);
    if (container.writable_layer.empty() && context_.disk_period) {
      return IsNeeded(others) || queries_.Find(key) == nullptr;
    }
    if (others == nullptr || !IsNeeded(others)) return false;
    const auto& walked = others->writable_layers.main;
    const WritableLayer* own = walked ? walked->Find(key) : nullptr;
    return own != nullptr ? MonoNow() - own->read_at > kFreshLayerAge
                          : MonoNow() - first_seen > kFirstWalkGracePeriod;
  }

  Duration HandleReply(const Container& container, const v1::ContainerStats& stats) override {
    const v1::FilesystemUsage& reported = stats.writable_layer();
    // Before its first walk containerd says 0 bytes, at time 0.
    const bool was_counted = reported.time() > 0;
    if (reported.has_used_bytes() && was_counted) {
      const DiskUse use{reported.used_bytes().value(), reported.used_inodes().value()};
      const WallTime time = FromUnixNanos(reported.time());
      layers_.Emplace(container.target.key,
                      Sample<WritableLayer>{{use, Instant::Now().MonoTimeOf(time)}, time});
    }
    // CRI-O walks the layer for each call. Unless eviction depends on that, it is made to do so no
    // more often than kubelet does by itself.
    if (was_counted && IsCrioCgroup(container.target.cgroup) && !has_stats_callers_) {
      return kSlowPeriod;
    }
    // containerd counts each layer every 10 s. Asking just after that gives its count as early as
    // kubelet would have had it, for one call. The longer it is overdue, the less often it is
    // asked.
    const WallTime counted_at = std::max(FromUnixNanos(reported.time()), container.created_at);
    const Duration until_due = kLayerPeriod - Duration(WallNow() - counted_at);
    if (!was_counted && until_due > Duration(0)) return {};
    const Duration longest = std::min(kLayerPeriod, context_.disk_period.value_or(kLayerPeriod));
    return std::min(std::chrono::abs(until_due), longest - 100ms);
  }

  void AfterSweep(const Inputs& inputs) override {
    std::string detail;
    for (const Pod& pod : inputs.inventory->pods) {
      for (const Container* container : pod.running) {
        const Key key = container->target.key;
        const WritableLayer* layer = inputs.writable_layers.FindLast(key);
        const MonoTime known_at =
            layer != nullptr ? layer->read_at : first_seen_.FindOr(key, MonoNow);
        const RuntimeQuery* query = queries_.Find(key);
        if (query == nullptr || query->asked_at - known_at < kMaxLayerAge || !IsNeeded(&inputs))
          continue;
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
    first_seen_.KeepIf(is_known);
  }

  void Publish() override {
    context_.publisher.Publish(&Frame::writable_layers, layers_, &Table<WritableLayer>::runtime);
  }

  bool has_stats_callers_ = false;
  SlotMap<MonoTime> first_seen_;
  Samples<WritableLayer> layers_;
};

}  // namespace

std::unique_ptr<Collector> MakeLayerCollector(const CollectorContext& context,
                                              const Client* client) {
  return std::make_unique<LayerCollector>(context, client);
}

}  // namespace cristat::runtime
