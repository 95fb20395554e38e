#include "agent/node/sampling/known_stops.h"

#include "absl/container/flat_hash_set.h"

namespace cristat {
namespace {

// The runtime may list a pod later than the server tells of it.
constexpr Duration kMinStopsLifetime = 2min;
constexpr size_t kMaxEndedIds = 64;

void MergeIds(const std::vector<std::string>& news, std::vector<std::string>& known) {
  for (const std::string& id : news) {
    if (std::ranges::count(known, id) > 0) continue;
    if (known.size() == kMaxEndedIds) known.erase(known.begin());
    known.push_back(id);
  }
}

void MergeStops(const PodStops& news, PodStops& known) {
  if (news.of_pod && (!known.of_pod || known.of_pod->cause == Cause::kUnknown)) {
    known.of_pod = news.of_pod;
  }
  for (const auto& [container, kill] : news.kills) {
    Kill& latest = known.kills[container];
    const bool says_more = kill.time == latest.time && latest.stop.cause == Cause::kUnknown;
    if (kill.time > latest.time || says_more) latest = kill;
  }
  MergeIds(news.ended_before, known.ended_before);
  MergeIds(news.unproven, known.unproven);
}

}  // namespace

void KnownStops::Take(const StopsByPod& news, MonoTime now) {
  if (news.empty()) return;
  const MutexLock lock(mutex_);
  for (const auto& [key, stops] : news) {
    MergeStops(stops, stops_[key]);
    told_at_[key] = now;
  }
  const std::shared_ptr<const Inventory> inventory = store_.Latest()->inventory;
  absl::flat_hash_set<absl::string_view> present;
  for (const Pod& pod : inventory->pods) present.insert(pod.sandbox->uid);
  std::erase_if(told_at_, [&](const auto& told) {
    return now - told.second > kMinStopsLifetime && !present.contains(std::get<0>(told.first));
  });
  for (auto pod = stops_.begin(); pod != stops_.end();) {
    pod = told_at_.contains(pod->first) ? std::next(pod) : stops_.erase(pod);
  }
  store_.Publish(&Frame::pod_stops, {stops_, WallNow()});
}

}  // namespace cristat
