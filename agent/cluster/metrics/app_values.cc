#include "agent/cluster/metrics/app_values.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "agent/base/time/times.h"

namespace cristat::cluster {
namespace {

// A pod without a readiness probe is ready at once, and may then take this long to listen.
constexpr Duration kBootTime = 2min;

// What one pod has of the metric.
struct PodsPart {
  const PodRecord* pod;
  std::string failure;           // Empty if `last` is its present value.
  std::optional<AppValue> last;  // Absent once it is too old to stand in.
  AppMetric::Kind kind = AppMetric::kUnknown;
  bool lacks_series = false;  // Its page has come, and has none that is asked for.
  std::string right_name;     // Set if the metric is served under another name.
};

bool MayBeServedAs(const std::string& annotated, const std::string& name) {
  return name == annotated || name == RateName(annotated) || name == annotated + "_total";
}

const AppMetric* MetricIn(const AppUsage* usage, const std::string& annotated) {
  if (usage == nullptr) return nullptr;
  const auto found = std::ranges::find(usage->metrics, annotated, &AppMetric::name);
  return found == usage->metrics.end() ? nullptr : &*found;
}

// `metric` may be null.
std::string FailureOfRead(const AppMetric* metric, const Node& node, MonoTime now) {
  if (metric != nullptr && metric->IsFresh(now)) return "";
  if (node.pushed_at() < now - 5s) return "no agent reports from its node";
  if (metric == nullptr) return "its agent has not read it yet, is too old, or has app=off";
  return !metric->failure.empty() ? metric->failure
                                  : "its page has not come for " +
                                        DurationText(Duration((now - metric->read_at) / 1s * 1s));
}

// Returns nothing if the selector leaves no series, and NaN if one of them is unknown.
Value SumOfSeries(const AppMetric& metric, const LabelSelector& selector) {
  Value sum = selector.empty() ? Value(0) : Value();
  for (size_t i = 0; i < metric.values.size(); ++i) {
    if (!selector.empty() && !selector.Matches(LabelsOfSeries((*metric.series)[i]))) continue;
    sum = sum.value_or(0) + metric.values[i];
  }
  return sum;
}

PodsPart ReadPart(const std::string& namespace_name, const PodRecord& pod,
                  const MetricQuestion& question, MonoTime now) {
  const std::shared_ptr<const AppUsage> usage =
      pod.node->apps.Find(namespace_name, pod.name, pod.uid);
  const std::string* annotated = nullptr;
  for (const std::string& name : pod.traits->app_metrics) {
    if (!MayBeServedAs(name, question.name)) continue;
    const AppMetric* metric = MetricIn(usage.get(), name);
    const bool is_it =
        (metric != nullptr ? metric->ServedName() : LikelyServedName(name)) == question.name;
    if (annotated == nullptr || is_it) annotated = &name;
  }
  if (annotated == nullptr) {
    const std::string& fault = pod.traits->app_fault;
    return {&pod, !fault.empty()
                      ? fault
                      : absl::StrCat("its annotation ", kAppMetricsAnnotation, " lacks it")};
  }
  const AppMetric* metric = MetricIn(usage.get(), *annotated);
  PodsPart part{&pod, FailureOfRead(metric, *pod.node, now)};
  if (metric == nullptr) return part;
  if (metric->kind == AppMetric::kUnknown) {
    part.lacks_series = part.failure.empty();
    if (part.lacks_series) part.failure = "its page has no " + *annotated;
    return part;
  }
  if (metric->ServedName() != question.name) {
    part.right_name = metric->ServedName();
    part.failure =
        absl::StrCat(*annotated,
                     metric->kind == AppMetric::kCounter ? " is a counter, so ask for its rate, "
                                                         : " is a gauge, so ask for ",
                     part.right_name);
    return part;
  }
  part.kind = metric->kind;
  const Value sum = SumOfSeries(*metric, question.selector);
  if (sum && std::abs(*sum) < kMaxAppValue) {
    const bool is_recent = part.failure.empty() || now - metric->read_at < kAppValueLifetime;
    if (is_recent) part.last = {&pod, *sum, metric->read_at, metric->window};
  } else if (part.failure.empty()) {
    part.lacks_series = !sum;
    part.failure =
        sum ? *annotated + " is NaN, infinite or over 1e15"
            : absl::StrCat("no series of ", *annotated, " matches the metric's selector");
  }
  return part;
}

// Most clients leave a series out until it has counted something. If no pod has it, though, its
// name is more likely to be wrong, and a zero would take the HPA to its minimum.
void CountAbsentSeriesAsZero(std::vector<PodsPart>& parts, MonoTime now) {
  const auto witness =
      std::ranges::find_if(parts, [](const PodsPart& it) { return it.last.has_value(); });
  if (witness == parts.end()) return;
  for (PodsPart& part : parts) {
    if (!part.lacks_series || part.pod->readiness == Readiness::kLost) continue;
    part.failure.clear();
    part.last = {part.pod, 0, now, witness->last->window};
  }
}

// A pod that has yet to take any load, or has given it up, is missing from no sum.
bool IsAwaited(const PodsPart& part) {
  const Readiness readiness = part.pod->readiness;
  return !part.failure.empty() && readiness != Readiness::kDeleted &&
         (readiness != Readiness::kStarting || part.last);
}

// A pod that has yet to take load must not get the mean, or each new one would ask for more. Nor
// must one that has never had a gauge, which may be a leader's alone.
bool IsLikeOthers(const PodsPart& part, AppMetric::Kind kind, WallTime now) {
  if (part.pod->readiness != Readiness::kReady) return false;
  return part.kind != AppMetric::kUnknown ||
         (kind == AppMetric::kCounter && now - part.pod->ready_since > kBootTime);
}

std::vector<AppValue> WithStandIns(const std::vector<PodsPart>& parts, WallTime now) {
  std::vector<AppValue> values;
  double sum = 0;
  size_t ready = 0;
  AppMetric::Kind kind = AppMetric::kUnknown;
  for (const PodsPart& part : parts) {
    if (!part.failure.empty()) continue;
    values.push_back(*part.last);
    kind = std::max(kind, part.kind);
    if (part.pod->readiness != Readiness::kReady) continue;
    sum += part.last->value;
    ++ready;
  }
  const std::optional<AppValue> measured = values.empty() ? std::nullopt : std::optional(values[0]);
  for (const PodsPart& part : parts) {
    if (!IsAwaited(part) || part.pod->readiness == Readiness::kStarting) continue;
    std::optional<AppValue> stand_in = part.last;
    if (ready > 0 && IsLikeOthers(part, kind, now)) {
      const double mean = sum / static_cast<double>(ready);
      if (!stand_in) stand_in = {part.pod, mean, measured->read_at, measured->window};
      stand_in->value = std::max(stand_in->value, mean);
    }
    if (stand_in) values.push_back(*stand_in);
  }
  std::ranges::sort(
      values, {}, [](const AppValue& value) -> auto& { return value.pod->name; });
  return values;
}

// Counts the pods that the HPA scales. Returns nothing for a kind whose pods cannot be told.
std::optional<size_t> CountScaled(const Autoscaler& autoscaler, PodList pods,
                                  const Directory& directory) {
  const Workload& scaled = autoscaler.scaled;
  if (scaled.kind != "Deployment" && scaled.kind != "StatefulSet") return std::nullopt;
  return std::ranges::count_if(pods, [&](const auto& pod) {
    return directory.WorkloadOf(autoscaler.namespace_name, pod->name, pod->uid) == scaled;
  });
}

size_t CountReadyReplicas(const Autoscaler& autoscaler, const Cluster& cluster) {
  auto pods = cluster.Pods(autoscaler.namespace_name, "", {});
  std::erase_if(pods, [](const auto& pod) { return pod->readiness != Readiness::kReady; });
  return CountScaled(autoscaler, pods, cluster.directory).value_or(autoscaler.replicas);
}

// Returns nothing if no HPA asks this question. If two would differ, the one that scales up counts.
std::optional<Autoscaler::Move> ForeseeMove(const std::string& namespace_name, PodList pods,
                                            const MetricQuestion& question,
                                            const std::vector<AppValue>& values,
                                            const Cluster& cluster) {
  using enum Autoscaler::Move;
  double sum = 0;
  size_t count = 0;
  for (const AppValue& value : values) {
    if (question.source == "Pods" && value.pod->readiness == Readiness::kDeleted) continue;
    sum += value.value;
    ++count;
  }
  std::optional<Autoscaler::Move> foreseen;
  for (const auto& autoscaler : cluster.autoscalers.In(namespace_name)) {
    for (const Autoscaler::Metric& metric : autoscaler->metrics) {
      if (metric.question != question) continue;
      // The request for a Pods metric names no workload, but only the selector of the HPA's target.
      if (question.source == "Pods" && CountScaled(*autoscaler, pods, cluster.directory) == 0) {
        continue;
      }
      const Autoscaler::Move move = autoscaler->MoveFor(
          metric, sum, metric.is_average ? count : CountReadyReplicas(*autoscaler, cluster));
      if (move == kUp) return kUp;
      if (foreseen != kDown) foreseen = move;
    }
  }
  return foreseen;
}

std::string DescribeFailures(const std::vector<PodsPart>& parts, const std::string& name) {
  const auto first = std::ranges::max_element(parts, {}, [](const PodsPart& part) {
    return std::pair(!part.failure.empty(), IsAwaited(part));
  });
  const auto others = std::ranges::count_if(parts, [&](const PodsPart& part) {
    return &part != &*first && !part.failure.empty() && IsAwaited(part) == IsAwaited(*first);
  });
  return absl::StrCat("there is no ", name, " for the pod ", first->pod->name,
                      others > 0 ? absl::StrCat(" and ", others, " more") : "", ": ",
                      first->failure);
}

}  // namespace

bool MayHaveAppMetric(const PodRecord& pod, const std::string& name) {
  return std::ranges::any_of(pod.traits->app_metrics, [&](const std::string& annotated) {
    return MayBeServedAs(annotated, name);
  });
}

std::string AppFailureOf(const std::string& namespace_name, const PodRecord& pod,
                         const std::string& annotated, MonoTime now) {
  const std::shared_ptr<const AppUsage> usage =
      pod.node->apps.Find(namespace_name, pod.name, pod.uid);
  const AppMetric* metric = MetricIn(usage.get(), annotated);
  const std::string name = metric != nullptr ? metric->ServedName() : annotated;
  return ReadPart(namespace_name, pod, {.name = name}, now).failure;
}

absl::StatusOr<std::vector<AppValue>> ReadAppValues(const std::string& namespace_name, PodList pods,
                                                    const MetricQuestion& question,
                                                    const Cluster& cluster, MonoTime now) {
  std::vector<PodsPart> parts;
  parts.reserve(pods.size());
  for (const auto& pod : pods) parts.push_back(ReadPart(namespace_name, *pod, question, now));
  CountAbsentSeriesAsZero(parts, now);
  std::vector<AppValue> values = WithStandIns(parts, cluster.clock.Now());
  if (values.empty()) {
    const auto misnamed =
        std::ranges::find_if(parts, [](const PodsPart& it) { return !it.right_name.empty(); });
    if (misnamed != parts.end()) return absl::NotFoundError(misnamed->failure);
    return absl::NotFoundError(DescribeFailures(parts, question.name));
  }
  if (std::ranges::none_of(parts, IsAwaited)) return values;
  const auto move = ForeseeMove(namespace_name, pods, question, values, cluster);
  if (move && move != Autoscaler::Move::kDown) return values;
  // A list that no HPA reads can say what is missing by leaving it out.
  if (!move && question.source == "Pods" && cluster.autoscalers.is_current) {
    values.clear();
    for (const PodsPart& part : parts) {
      if (part.failure.empty()) values.push_back(*part.last);
    }
    if (!values.empty()) return values;
  }
  return absl::UnavailableError(
      absl::StrCat(DescribeFailures(parts, question.name),
                   move ? "; until there is, the HPA may only scale up" : ""));
}

}  // namespace cristat::cluster
