#include "agent/cluster/scheduler/node_load.h"

#include <algorithm>
#include <cmath>

namespace cristat::cluster {
namespace {

// The share of time, in millionths, from which on waiting for a resource counts as pressure.
constexpr uint64_t kMemoryPressure = 100'000;
constexpr uint64_t kHeavyPressure = 400'000;

// A node under pressure counts as fuller by this share. It is not ruled out, or the last node
// without pressure would get every pod.
constexpr double kPressurePenalty = 0.5;

// Pods that lack CPU wait, and those that lack memory die. So memory above this counts five times.
constexpr double kSafeMemoryShare = 0.85;

// What a node without figures is taken to have if no other has any.
constexpr double kMiddleShare = 0.4;

// Scores below the top one's are spread over these.
constexpr int kLowestScore = 1;
constexpr int kScoreRange = 7;
constexpr int kLeadOfBest = 2;

// A pod that its own limit throttles waits for CPU too, on a node that may have plenty.
bool IsUnderPressure(const NodeUsage& usage, double used_share_of_cpu) {
  return usage.memory_pressure >= kMemoryPressure || usage.io_pressure >= kHeavyPressure ||
         (usage.cpu_pressure >= kHeavyPressure && used_share_of_cpu >= 0.5);
}

}  // namespace

std::optional<Demand> ReservationOf(const NodeUsage& usage, const UsageLayout::Pod& pod) {
  const PodUsage& own = usage.pods[&pod - usage.layout->pods.data()];
  if (own.reserved_millicores && own.reserved_mebibytes) {
    return Demand{static_cast<double>(*own.reserved_millicores) / 1e3,
                  static_cast<double>(*own.reserved_mebibytes) * 0x1p20};
  }
  if (!own.window_ms) return std::nullopt;
  Demand sum;
  for (const auto& [nano_cores, bytes] :
       std::span(usage.containers).subspan(pod.first_container, pod.containers)) {
    sum +=
        {static_cast<double>(nano_cores.value_or(0)) / 1e9, static_cast<double>(bytes.value_or(0))};
  }
  return sum;
}

NodeLoad LoadOf(const Node& node, Demand coming, MonoTime now) {
  const std::shared_ptr<const NodeObject> object = node.object();
  if (!object) return {};
  NodeLoad load{.is_short = object->reports_pressure};
  const auto cores = static_cast<double>(object->allocatable.millicores.value_or(0)) / 1e3;
  const auto bytes = static_cast<double>(object->allocatable.memory.value_or(0));
  if (cores == 0 || bytes == 0) return load;
  const auto share_of = [&](Demand demand) {
    const double memory = demand.bytes / bytes;
    return std::max(demand.cores / cores, memory + 4 * std::max(memory - kSafeMemoryShare, 0.0));
  };
  const std::optional<Reading> reading = node.Read(now);
  if (!reading) {
    load.expected = share_of(coming);
    return load;
  }
  const NodeUsage& usage = *reading->usage;
  Demand reserved;
  for (const UsageLayout::Pod& pod : usage.layout->pods) {
    reserved += ReservationOf(usage, pod).value_or(Demand());
  }
  // The node's own use has whatever runs outside pods.
  const Demand used{static_cast<double>(reading->nano_cores) / 1e9,
                    static_cast<double>(reading->working_set)};
  const double penalty = IsUnderPressure(usage, used.cores / cores) ? kPressurePenalty : 0;
  load.present = share_of(HigherOf(reserved, used)) + penalty;
  load.expected = share_of(HigherOf(reserved, used) += coming) + penalty;
  return load;
}

// The steps are shares of a node, and not ranks, so a small difference does not outweigh a pod's
// own preferences. The best node has a lead, so that Placements can guess where the pod goes.
std::vector<int> ScoresOf(std::span<const NodeLoad> loads) {
  double sum = 0;
  double known = 0;
  for (const NodeLoad& load : loads) {
    sum += load.present.value_or(0);
    known += load.present ? 1 : 0;
  }
  const auto share_of = [mean = known > 0 ? sum / known : kMiddleShare](const NodeLoad& load) {
    return load.present ? load.expected : mean + load.expected;
  };
  // Pods' peaks do not all come at once, so reservations can add up to more than a node has.
  double fullest = 1;
  const NodeLoad* best = nullptr;
  for (const NodeLoad& load : loads) {
    if (load.is_short) continue;
    fullest = std::max(fullest, share_of(load));
    if (load.present && (best == nullptr || load.expected < best->expected)) best = &load;
  }
  std::vector<int> scores;
  scores.reserve(loads.size());
  for (const NodeLoad& load : loads) {
    const auto steps = static_cast<int>(std::lround(kScoreRange * (1 - share_of(load) / fullest)));
    scores.push_back(load.is_short ? 0 : kLowestScore + steps + (&load == best ? kLeadOfBest : 0));
  }
  return scores;
}

}  // namespace cristat::cluster
