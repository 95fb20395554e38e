#include "agent/cluster/scheduler/node_load.h"

#include <algorithm>
#include <cmath>

namespace cristat::cluster {
namespace {

// The share of time, in millionths, from which on waiting for a resource counts as pressure.
constexpr uint64_t kMemoryPressure = 100'000;
constexpr uint64_t kHeavyPressure = 400'000;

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

std::optional<NodeLoad> LoadOf(const Node& node, Demand coming, MonoTime now) {
  const std::shared_ptr<const NodeObject> object = node.object();
  if (!object) return std::nullopt;
  const auto cores = static_cast<double>(object->allocatable.millicores.value_or(0)) / 1e3;
  const auto bytes = static_cast<double>(object->allocatable.memory.value_or(0));
  const std::optional<Reading> reading = node.Read(now);
  if (!reading || cores == 0 || bytes == 0) {
    return object->reports_pressure ? std::optional(NodeLoad{1, true}) : std::nullopt;
  }
  const NodeUsage& usage = *reading->usage;
  Demand reserved;
  for (const UsageLayout::Pod& pod : usage.layout->pods) {
    reserved += ReservationOf(usage, pod).value_or(Demand());
  }
  // The node's own use has whatever runs outside pods.
  const Demand used{static_cast<double>(reading->nano_cores) / 1e9,
                    static_cast<double>(reading->working_set)};
  return NodeLoad{std::max((std::max(reserved.cores, used.cores) + coming.cores) / cores,
                           (std::max(reserved.bytes, used.bytes) + coming.bytes) / bytes),
                  object->reports_pressure || IsUnderPressure(usage, used.cores / cores)};
}

// The steps are shares of a node, and not ranks, so a small difference does not outweigh a pod's
// own preferences. The best node has a lead, so that Placements can guess where the pod goes.
std::vector<int> ScoresOf(std::span<const std::optional<NodeLoad>> loads) {
  // Pods' peaks do not all come at once, so reservations can add up to more than a node has.
  double fullest = 1;
  for (const auto& load : loads) {
    if (load && !load->is_under_pressure) fullest = std::max(fullest, load->share);
  }
  std::vector<int> scores(loads.size());
  std::optional<size_t> best;
  int sum = 0;
  int known = 0;
  for (size_t i = 0; i < loads.size(); ++i) {
    if (!loads[i]) continue;
    const auto rank = [&](size_t j) {
      return std::pair(loads[j]->is_under_pressure, loads[j]->share);
    };
    if (!best || rank(i) < rank(*best)) best = i;
    if (loads[i]->is_under_pressure) continue;
    scores[i] =
        kLowestScore + static_cast<int>(std::lround(kScoreRange * (1 - loads[i]->share / fullest)));
    sum += scores[i];
    ++known;
  }
  constexpr int kMiddleScore = 5;
  for (size_t i = 0; i < loads.size(); ++i) {
    if (!loads[i]) scores[i] = known > 0 ? (2 * sum + known) / (2 * known) : kMiddleScore;
  }
  if (best) scores[*best] += kLeadOfBest;
  return scores;
}

}  // namespace cristat::cluster
