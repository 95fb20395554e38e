#include "agent/cluster/scheduler/placements.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "agent/kube/pod_reader.h"

namespace cristat::cluster {
namespace {

// A pod counts with its own samples alone once it has been ready for this long.
constexpr Duration kWarmUpTime = 1min;

// The scheduler binds 50 pods a second by default, so this allows for a burst of 1,500.
constexpr Duration kGuessLifetime = 30s;

// A workload without pods is remembered until a weekly job has come round again.
constexpr Duration kIdleGroupLifetime = 8 * 24h;
constexpr size_t kMaxIdleGroups = 10'000;

constexpr size_t kMaxMeasuredPods = 64;
constexpr Duration kMeasureInterval = 1min;
constexpr int kMaxMeasuresPerTick = 200;

// One that is still not ready by then counts with its own samples alone, too.
constexpr Duration kMaxStartTime = 10min;

// The scheduler's own assumption for a container that requests nothing. No new pod counts as less,
// so that idle ones spread too.
constexpr Demand kSmallPod{0.1, 200 << 20};

bool HasSettled(WallTime ready_since, WallTime now) {
  return ready_since != kEpoch && now - ready_since >= kWarmUpTime;
}

struct MeanDemand {
  Demand sum;
  size_t count = 0;

  void Add(Demand demand) {
    sum += demand;
    ++count;
  }
  std::optional<Demand> value() const {
    const auto parts = static_cast<double>(count);
    return count > 0 ? std::optional(Demand{sum.cores / parts, sum.bytes / parts}) : std::nullopt;
  }
};

}  // namespace

bool Placements::PlacedPod::IsStarting(WallTime now) const {
  return !HasSettled(ready_since, now) &&
         (started_at == kEpoch || now - started_at < kMaxStartTime);
}

Placements::PlacedPod& Placements::Add(const std::string& key, const PodSpec& spec, MonoTime now) {
  if (const auto before = pods_.find(key); before != pods_.end()) Erase(before);
  Group& group =
      groups_[absl::StrCat(spec.namespace_name, "/", spec.workload.kind, "/", spec.workload.name)];
  const Demand requests{static_cast<double>(spec.requests.millicores.value_or(0)) / 1e3,
                        static_cast<double>(spec.requests.memory.value_or(0))};
  PlacedPod& pod = pods_[key] = {spec.name, spec.uid, &group, nullptr, requests};
  group.namespace_name = spec.namespace_name;
  group.is_one_pod = spec.workload.kind == "Pod";
  group.needed_at = now;
  group.pods.insert(&pod);
  return pod;
}

void Placements::Erase(PlacedPods::iterator entry) {
  const PlacedPod& pod = entry->second;
  pod.group->pods.erase(&pod);
  starting_.erase(&pod);
  pods_.erase(entry);
}

void Placements::Put(const kube::Json& pod, uint64_t list) {
  const kube::Json& phase = kube::Member(pod, "status", "phase");
  if (phase == "Succeeded" || phase == "Failed") return Remove(pod);
  const PodSpec spec = kube::ReadPodSpec(pod);
  auto node = cluster_.NodeNamed(kube::Text(kube::Member(pod, "spec", "nodeName")));
  const WallTime wall_now = cluster_.clock.Now();
  const MutexLock lock(mutex_);
  PlacedPod& placed = Add(kube::MetadataText(pod, "uid"), spec, MonoNow());
  placed.node = std::move(node);
  placed.ready_since = ReadySince(pod);
  placed.started_at = kube::Timestamp(kube::Member(pod, "status", "startTime"));
  placed.list = list;
  if (placed.IsStarting(wall_now)) starting_.insert(&placed);
}

void Placements::Remove(const kube::Json& pod) {
  const MutexLock lock(mutex_);
  if (const auto entry = pods_.find(kube::MetadataText(pod, "uid")); entry != pods_.end())
    Erase(entry);
}

void Placements::RemoveBefore(uint64_t list) {
  const MutexLock lock(mutex_);
  for (auto entry = pods_.begin(); entry != pods_.end();) {
    const auto current = entry++;
    if (!current->second.guessed_at && current->second.list < list) Erase(current);
  }
}

void Placements::Tick(MonoTime now) {
  const WallTime wall_now = cluster_.clock.Now();
  const MutexLock lock(mutex_);
  std::vector<std::string> never_bound;
  absl::erase_if(starting_, [&](const PlacedPod* pod) {
    if (pod->guessed_at && now - *pod->guessed_at > kGuessLifetime) never_bound.push_back(pod->uid);
    return !pod->IsStarting(wall_now);
  });
  for (const std::string& uid : never_bound) Erase(pods_.find(uid));
  int measures = 0;
  size_t idle = 0;
  MeanDemand of_workloads;
  absl::erase_if(groups_, [&](auto& entry) {
    Group& group = entry.second;
    if (group.pods.empty()) {
      return !(group.usual || group.of_starting) || group.is_one_pod ||
             now - group.needed_at > kIdleGroupLifetime || ++idle > kMaxIdleGroups;
    }
    group.needed_at = now;
    // A job may be over before its pods settle.
    const Duration interval = group.usual ? kMeasureInterval : 5s;
    if (now - group.measured_at > interval && ++measures <= kMaxMeasuresPerTick) {
      Measure(group, wall_now, now);
    }
    if (group.usual) of_workloads.Add(*group.usual);
    return false;
  });
  of_average_workload_ = of_workloads.value().value_or(Demand());
}

std::optional<Demand> Placements::SampleOf(const PlacedPod& pod, MonoTime now) {
  const std::optional<Reading> reading =
      pod.node && !pod.guessed_at ? pod.node->Read(now) : std::nullopt;
  if (!reading) return std::nullopt;
  const NodeUsage& usage = *reading->usage;
  const UsageLayout::Pod* found = usage.layout->Find(pod.group->namespace_name, pod.name);
  if (found == nullptr || (!usage.is_scraped && found->uid != pod.uid)) return std::nullopt;
  return ReservationOf(usage, *found);
}

void Placements::Measure(Group& group, WallTime wall_now, MonoTime now) {
  MeanDemand settled;
  MeanDemand starting;
  for (const PlacedPod* pod : group.pods) {
    MeanDemand& mean = HasSettled(pod->ready_since, wall_now) ? settled : starting;
    if (mean.count == kMaxMeasuredPods) continue;
    if (const std::optional<Demand> sample = SampleOf(*pod, now)) mean.Add(*sample);
  }
  if (settled.count > 0) group.usual = settled.value();
  if (starting.count > 0) group.of_starting = starting.value();
  group.measured_at = now;
}

// Pods that are only starting say that a workload takes at least so much, and not how much more.
Demand Placements::ExpectedOf(const PlacedPod& pod, WallTime wall_now, MonoTime now) {
  Group& group = *pod.group;
  if (now - group.measured_at > 1s) Measure(group, wall_now, now);
  const Demand guess = HigherOf(pod.requests, group.of_starting.value_or(of_average_workload_));
  return HigherOf(group.usual.value_or(guess), kSmallPod);
}

std::vector<int> Placements::Prioritize(const kube::Json& pod, std::span<const std::string> nodes,
                                        MonoTime now) {
  PodSpec spec = kube::ReadPodSpec(pod);
  spec.uid = kube::MetadataText(pod, "uid");
  const WallTime wall_now = cluster_.clock.Now();
  const MutexLock lock(mutex_);
  // The watch may have shown a binding that the scheduler has yet to hear of.
  const auto known = pods_.find(spec.uid);
  const bool is_bound = known != pods_.end() && !known->second.guessed_at;
  PlacedPod& placed = is_bound ? known->second : Add(spec.uid, spec, now);
  if (!is_bound) placed.guessed_at = now;
  const Demand own = ExpectedOf(placed, wall_now, now);

  absl::flat_hash_map<const Node*, Demand> coming;
  for (const PlacedPod* other : starting_) {
    const Demand seen = SampleOf(*other, now).value_or(Demand());
    const Demand expected = HigherOf(ExpectedOf(*other, wall_now, now), seen);
    coming[other->node.get()] += {expected.cores - seen.cores, expected.bytes - seen.bytes};
  }
  std::vector<std::shared_ptr<const Node>> candidates;
  std::vector<NodeLoad> loads;
  for (const std::string& name : nodes) {
    const auto& node = candidates.emplace_back(cluster_.FindNode(name));
    loads.push_back(node ? LoadOf(*node, Demand(coming[node.get()]) += own, now) : NodeLoad());
  }
  std::vector<int> scores = ScoresOf(loads);
  if (is_bound) return scores;
  if (!scores.empty()) placed.node = candidates[std::ranges::max_element(scores) - scores.begin()];
  starting_.insert(&placed);
  return scores;
}

}  // namespace cristat::cluster
