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
constexpr Duration kMeasureInterval = 30s;
constexpr int kMaxMeasuresPerTick = 1000;

// The scheduler's own assumption for a container that requests nothing.
constexpr Demand kUnrequested{0.1, 200 << 20};

Demand HigherOf(Demand a, Demand b) {
  return {std::max(a.cores, b.cores), std::max(a.bytes, b.bytes)};
}

bool HasSettled(WallTime ready_since, WallTime settled_by) {
  return ready_since != kEpoch && ready_since <= settled_by;
}

}  // namespace

Placements::PlacedPod& Placements::Add(const std::string& key, const PodSpec& spec, MonoTime now) {
  if (const auto before = pods_.find(key); before != pods_.end()) Erase(before);
  Group& group =
      groups_[absl::StrCat(spec.namespace_name, "/", spec.workload.kind, "/", spec.workload.name)];
  const auto or_else = [](Count request, double parts, double otherwise) {
    return request ? static_cast<double>(*request) / parts : otherwise;
  };
  PlacedPod& pod = pods_[key] = {spec.name,
                                 spec.uid,
                                 &group,
                                 nullptr,
                                 {or_else(spec.requests.millicores, 1e3, kUnrequested.cores),
                                  or_else(spec.requests.memory, 1, kUnrequested.bytes)}};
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
  const WallTime settled_by = cluster_.clock.Now() - kWarmUpTime;
  const MutexLock lock(mutex_);
  PlacedPod& placed = Add(kube::MetadataText(pod, "uid"), spec, MonoNow());
  placed.node = std::move(node);
  placed.ready_since = ReadySince(pod);
  placed.list = list;
  if (!HasSettled(placed.ready_since, settled_by)) starting_.insert(&placed);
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
  const WallTime settled_by = cluster_.clock.Now() - kWarmUpTime;
  const MutexLock lock(mutex_);
  std::vector<std::string> never_bound;
  absl::erase_if(starting_, [&](const PlacedPod* pod) {
    if (pod->guessed_at && now - *pod->guessed_at > kGuessLifetime) never_bound.push_back(pod->uid);
    return HasSettled(pod->ready_since, settled_by);
  });
  for (const std::string& uid : never_bound) Erase(pods_.find(uid));
  int measures = 0;
  size_t idle = 0;
  absl::erase_if(groups_, [&](auto& entry) {
    Group& group = entry.second;
    if (group.pods.empty()) {
      return !group.usual || group.is_one_pod || now - group.needed_at > kIdleGroupLifetime ||
             ++idle > kMaxIdleGroups;
    }
    group.needed_at = now;
    if (now - group.measured_at > kMeasureInterval && ++measures <= kMaxMeasuresPerTick) {
      Measure(group, settled_by, now);
    }
    return false;
  });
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

void Placements::Measure(Group& group, WallTime settled_by, MonoTime now) {
  struct Mean {
    Demand sum;
    size_t count = 0;
    Demand value() const {
      const auto parts = static_cast<double>(std::max<size_t>(count, 1));
      return {sum.cores / parts, sum.bytes / parts};
    }
  };
  Mean settled;
  Mean starting;
  for (const PlacedPod* pod : group.pods) {
    Mean& mean = HasSettled(pod->ready_since, settled_by) ? settled : starting;
    const std::optional<Demand> sample =
        mean.count < kMaxMeasuredPods ? SampleOf(*pod, now) : std::nullopt;
    if (!sample) continue;
    mean.sum += *sample;
    ++mean.count;
  }
  if (settled.count > 0) group.usual = settled.value();
  group.of_starting = starting.value();
  group.measured_at = now;
}

// Pods that are only starting say that a workload takes at least so much, and not how much more.
Demand Placements::ExpectedOf(const PlacedPod& pod, WallTime settled_by, MonoTime now) {
  Group& group = *pod.group;
  if (now - group.measured_at > 1s) Measure(group, settled_by, now);
  return group.usual.value_or(HigherOf(pod.requests, group.of_starting));
}

std::vector<int> Placements::Prioritize(const kube::Json& pod, std::span<const std::string> nodes,
                                        MonoTime now) {
  PodSpec spec = kube::ReadPodSpec(pod);
  spec.uid = kube::MetadataText(pod, "uid");
  const WallTime settled_by = cluster_.clock.Now() - kWarmUpTime;
  const MutexLock lock(mutex_);
  // The watch may have shown a binding that the scheduler has yet to hear of.
  const auto known = pods_.find(spec.uid);
  const bool is_bound = known != pods_.end() && !known->second.guessed_at;
  PlacedPod& placed = is_bound ? known->second : Add(spec.uid, spec, now);
  if (!is_bound) placed.guessed_at = now;
  const Demand own = ExpectedOf(placed, settled_by, now);

  absl::flat_hash_map<const Node*, Demand> coming;
  for (const PlacedPod* other : starting_) {
    const Demand seen = SampleOf(*other, now).value_or(Demand());
    const Demand expected = HigherOf(ExpectedOf(*other, settled_by, now), seen);
    coming[other->node.get()] += {expected.cores - seen.cores, expected.bytes - seen.bytes};
  }
  std::vector<std::shared_ptr<const Node>> candidates;
  std::vector<std::optional<NodeLoad>> loads;
  for (const std::string& name : nodes) {
    const auto& node = candidates.emplace_back(cluster_.FindNode(name));
    loads.push_back(node ? LoadOf(*node, Demand(coming[node.get()]) += own, now) : std::nullopt);
  }
  std::vector<int> scores = ScoresOf(loads);
  if (is_bound) return scores;
  if (!scores.empty()) placed.node = candidates[std::ranges::max_element(scores) - scores.begin()];
  starting_.insert(&placed);
  return scores;
}

}  // namespace cristat::cluster
