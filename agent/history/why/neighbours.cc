#include "agent/history/why/neighbours.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "agent/base/time/times.h"
#include "agent/base/units.h"

namespace cristat::why {
namespace {

using absl::StrCat;

struct SharedInfo {
  RootCause cause;
  const char* name;
  const char* sort;  // The column of `top`.
  const char* advice;
};

// In the order of Shared.
constexpr SharedInfo kShared[] = {
    {RootCause::kNeighbourCpu, "CPU", "cpu",
     "Raise its CPU request, which is its share of a busy node, or have the other limited or "
     "moved."},
    {RootCause::kNeighbourMemory, "memory", "memory",
     "Have it request all the memory that it uses, and have the other limited or moved."},
    {RootCause::kNeighbourIo, "disk's time", "write",
     "Move one of the two to another node or disk. No request reserves a disk's time."},
    {RootCause::kNeighbourStorage, "disk space", "disk",
     "Have it request the ephemeral-storage that it uses, and have the other limited."}};

double OrZero(double value) { return std::isnan(value) ? 0 : value; }

// Only what a pod has beyond its request takes memory from the others.
double Taken(Shared resource, Points points) {
  if (resource == Shared::kCpu) return OrZero(MeanOf(points, &Point::cpu));
  if (resource == Shared::kIo) return OrZero(MeanOf(points, &Point::io_rate));
  if (resource == Shared::kStorage) return OrZero(MaxOf(points, &Point::disk));
  return OrZero(MaxOf(points, &Point::memory)) - OrZero(MaxOf(points, &Point::memory_request));
}

std::string AmountText(Shared resource, double amount) {
  if (resource == Shared::kCpu) return StrCat("used ", CoresText(amount), " of CPU");
  if (resource == Shared::kIo) return StrCat("read and wrote ", BytesText(amount), "/s");
  if (resource == Shared::kStorage) return StrCat("held ", BytesText(amount), " on the disk");
  return StrCat("held ", BytesText(amount), " more than it requests");
}

struct Takings {
  const Series* node = nullptr;
  const Series* other = nullptr;  // The other pod that took the most.
  double of_other = 0;
  double of_others = 0;
  double of_itself = 0;
};

Takings Weigh(Shared resource, const SeriesSet& set, const Incident& incident) {
  // A container's I/O may be known where its pod's is not.
  std::map<absl::string_view, double> by_pod;
  for (const auto& [key, series] : set.all) {
    if (series.is_container && resource == Shared::kIo) {
      by_pod[series.pod->key] += Taken(resource, series.points);
    }
  }
  Takings takings;
  for (const auto& [key, series] : set.all) {
    const Entity& entity = *series.entity;
    if (entity.kind == Entity::Kind::kNode) takings.node = &series;
    if (entity.kind != Entity::Kind::kPod) continue;
    const double taken = std::max(Taken(resource, series.points), by_pod[entity.key]);
    if (entity.namespace_name == incident.namespace_name && entity.pod == incident.pod) {
      takings.of_itself = taken;
      continue;
    }
    takings.of_others += taken;
    if (taken <= takings.of_other) continue;
    takings.other = &series;
    takings.of_other = taken;
  }
  return takings;
}

// Returns what the node used outside of all pods.
double OutsidePods(Shared resource, const Takings& takings) {
  if (takings.node == nullptr || (resource != Shared::kCpu && resource != Shared::kIo)) return 0;
  return Taken(resource, takings.node->points) - takings.of_others - takings.of_itself;
}

Taker TakerOf(Shared resource, const Takings& takings, bool is_known_short) {
  const double outside = std::max(OutsidePods(resource, takings), 0.0);
  const double others = takings.of_others + outside;
  const Points node = takings.node->points;
  if (resource == Shared::kCpu) {
    const bool is_full = MeanOf(node, &Point::cpu) >= 0.6 * MaxOf(node, &Point::cpu_limit);
    if (!is_full || others <= 0.1) return Taker::kUnknown;
    return takings.of_itself >= std::max(takings.of_other, outside) ? Taker::kItself
                                                                    : Taker::kOther;
  }
  if (resource == Shared::kIo) {
    // A disk is busy with far more than this, unless its requests are tiny.
    constexpr double kMinHeavyIo = 5 << 20;
    if (others >= std::max(kMinHeavyIo, 3 * takings.of_itself)) return Taker::kOther;
    return takings.of_itself > 0 ? Taker::kItself : Taker::kUnknown;
  }
  // If no pod has this much, images or the system have taken the room.
  constexpr double kMinHeavyUse = 100 << 20;
  const bool is_short =
      is_known_short || MaxOf(node, &Point::memory) >= 0.75 * MaxOf(node, &Point::memory_limit);
  if (!is_short || std::max(takings.of_other, takings.of_itself) < kMinHeavyUse)
    return Taker::kUnknown;
  return takings.of_other > takings.of_itself ? Taker::kOther : Taker::kItself;
}

}  // namespace

Taker BlameNeighbour(Shared resource, TimeRange range, Inquiry& inquiry, Incident& incident) {
  const SeriesSet set = inquiry.ReadNode(range, incident);
  const Takings takings = Weigh(resource, set, incident);
  if (takings.node == nullptr) return Taker::kUnknown;
  const bool is_known_short = incident.cause == "evicted" || incident.cause == "oom-kill";
  if (const Taker taker = TakerOf(resource, takings, is_known_short); taker != Taker::kOther)
    return taker;
  Sources& sources = inquiry.sources();
  const SharedInfo& info = kShared[static_cast<size_t>(resource)];
  const double outside = OutsidePods(resource, takings);
  const std::string start =
      StrCat("The node's ", info.name, " was taken, ",
             resource == Shared::kMemory || resource == Shared::kStorage ? "among its pods " : "",
             "most of all by ");
  incident.root_cause = info.cause;
  incident.advice = info.advice;
  if (takings.other == nullptr || outside > takings.of_others) {
    incident.evidence.push_back(
        StrCat(start, "processes outside of all pods",
               sources.MaySeeNodes() ? ", which " + AmountText(resource, outside) : "", "."));
  } else if (const Entity& pod = *takings.other->entity; sources.MaySee(pod)) {
    incident.neighbour = StrCat(pod.namespace_name, pod.namespace_name.empty() ? "" : "/", pod.pod);
    incident.evidence.push_back(
        StrCat(start, incident.neighbour, ", which ", AmountText(resource, takings.of_other), "."));
  } else {
    incident.evidence.push_back(start + "another pod.");
    return Taker::kOther;
  }
  if (!sources.MaySeeNodes() || (sources.is_cluster() && !IsPlainWord(incident.node))) {
    return Taker::kOther;
  }
  incident.command = StrCat(
      sources.is_cluster() ? "kubectl cristat top node/" + incident.node : "cristat top",
      " --sort ", info.sort, " --at ", UtcText(range.since + (range.until - range.since) / 2));
  return Taker::kOther;
}

}  // namespace cristat::why
