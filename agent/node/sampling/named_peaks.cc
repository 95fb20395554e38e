#include "agent/node/sampling/named_peaks.h"

namespace cristat {
namespace {

// A node that starts short jobs without pause could otherwise grow the list for a whole minute.
constexpr size_t kMaxEndedPeaks = 1000;

}  // namespace

void NamedPeaks::Adopt(const Inventory& inventory) {
  by_key_.KeepIf([&](Key key) { return inventory.IsLive(key); });
  for (const Pod& pod : inventory.pods) {
    if (!pod.shown) continue;
    const auto adopt = [&](const Target& target, const std::string& container) {
      if (!target.live || by_key_.Find(target.key) != nullptr) return;
      Named& named = by_name_[{pod.sandbox->namespace_name, pod.sandbox->name, container}];
      named.sandbox = pod.sandbox;
      named.owner = target;
      by_key_.Emplace(target.key, named.peak);
    };
    adopt(pod.sandbox->pod, "");
    for (const Container* container : pod.running) adopt(container->target, container->name);
  }
}

void NamedPeaks::Inherit(const RecentUsage& trends) {
  const Instant now = Instant::Now();
  for (const auto& [names, recent] : trends.last_minute) {
    Peak earlier;
    for (const auto [time, value] : recent.values) earlier.Add(now.MonoTimeOf(time), value);
    Named& named = by_name_[names];
    named.peak->Inherit(std::move(earlier));
    if (!named.sandbox) {
      named.sandbox = std::make_shared<Sandbox>(Sandbox{{.labels = recent.pod_labels}});
    }
  }
}

std::shared_ptr<Peak> NamedPeaks::Of(const Target& target) const {
  const std::shared_ptr<Peak>* peak = by_key_.Find(target.key);
  return peak != nullptr ? *peak : nullptr;
}

NamedValues NamedPeaks::TakeEnded(const Inventory& inventory,
                                  absl::FunctionRef<bool(const Target&)> has_ended) {
  NamedValues ended;
  const MonoTime now = MonoNow();
  std::erase_if(by_name_, [&](const auto& entry) {
    const auto& [names, named] = entry;
    const bool is_listed = inventory.IsLive(named.owner.key);
    if (is_listed && !has_ended(named.owner)) return false;
    const Count value = named.peak->At(now);
    if (!value || ended.entries.size() == kMaxEndedPeaks) return !is_listed;
    ended.entries.push_back({names[0], names[1], names[2], *value, named.sandbox->labels});
    return false;
  });
  return ended;
}

}  // namespace cristat
