#include "agent/node/runtime/stats_collector.h"

#include <algorithm>

namespace cristat::runtime {
namespace {

constexpr Duration kTimeout = 1s;
constexpr Duration kPauseAfterTimeout = 10s;
// Calls about a container that has just ended fail too, until the inventory shows that.
constexpr Duration kFailureGracePeriod = 3s;
// The runtime's answers are costly, so a sweep is followed by a pause this many times as long.
constexpr int kSweepPauseFactor = 9;
constexpr Duration kMaxPause = 10s;

}  // namespace

Outcome StatsCollector::Collect(const Inputs& inputs, Scope scope) {
  if (client_ == nullptr) return {};
  const Inventory& inventory = *inputs.inventory;
  const MonoTime start = MonoNow();
  const bool is_sweep = scope == Scope::kAll && start >= paused_until_;
  const bool inventory_changed =
      std::exchange(generation_, inventory.generation) != inventory.generation;
  if (inventory_changed) {
    const auto is_known = [&](Key key) { return inventory.Has(key); };
    not_before_.KeepIf(is_known);
    failing_since_.KeepIf(is_known);
    queries_.KeepIf(is_known);
    Forget(inventory);
  }

  const Inputs* others = is_sweep && inputs.is_complete ? &inputs : nullptr;
  std::vector<const Container*> asked;
  std::vector<std::string> requests;
  for (const Pod& pod : inventory.pods) {
    for (const auto& container : pod.containers) {
      if (!ShouldQuery(*container, others)) continue;
      const MonoTime* not_before = not_before_.Find(container->target.key);
      if (not_before != nullptr && (!is_sweep || start < *not_before)) continue;
      asked.push_back(container.get());
      requests.push_back(RequestFor(container->id));
    }
  }

  Outcome outcome;
  MonoTime last_answer = start;
  const auto take_reply = [&](size_t i, const absl::StatusOr<std::string>& reply) {
    const auto stats = Client::Decode<v1::ContainerStatsResponse>(reply);
    const bool timed_out = absl::IsDeadlineExceeded(stats.status());
    const Key key = asked[i]->target.key;
    if (!timed_out) last_answer = MonoNow();
    queries_.Emplace(key, Sample<RuntimeQuery>{{MonoNow()}});
    auto& failing_since = failing_since_.FindOrAdd(key);
    if (stats.ok() && stats->items_size() == 1) {
      failing_since.reset();
      not_before_.Emplace(key, start + HandleReply(*asked[i], stats->items(0)));
      return;
    }
    not_before_.Emplace(key, start + (timed_out ? kPauseAfterTimeout : Duration(0)));
    failing_since = failing_since.value_or(start);
    if (timed_out || start - *failing_since >= kFailureGracePeriod) {
      outcome.faults.Add("container " + asked[i]->id,
                         timed_out ? "the runtime does not answer" : "the runtime gives no stats");
    }
  };
  client_->CallEach(kRuntimeService, "ContainerStats", requests, kTimeout, take_reply);

  if (is_sweep) {
    paused_until_ = last_answer + std::min((last_answer - start) * kSweepPauseFactor, kMaxPause);
  }
  if (!asked.empty() || inventory_changed) {
    Publish();
    context_.publisher.Publish(queries_table_, queries_);
  }
  if (others != nullptr) AfterSweep(inputs);
  return outcome;
}

}  // namespace cristat::runtime
