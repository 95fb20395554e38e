#include "agent/cluster/metrics/autoscaler.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/base/units.h"

namespace cristat::cluster {
namespace {

// The controller's default. It matters only if two autoscalers share a metric.
constexpr double kHpaTolerance = 0.1;

uint32_t ReplicaCount(const kube::Json& value) { return value.IsUint() ? value.GetUint() : 0; }

std::optional<LabelSelector> SelectorFrom(const kube::Json& labels, const kube::Json& expressions) {
  using kube::Member;
  using kube::Text;
  std::vector<std::string> terms;
  for (const auto& [key, value] : kube::Members(labels)) {
    terms.push_back(absl::StrCat(Text(key), "=", Text(value)));
  }
  for (const kube::Json& expression : kube::Elements(expressions)) {
    const std::string key = Text(Member(expression, "key"));
    const std::string op = absl::AsciiStrToLower(Text(Member(expression, "operator")));
    const std::string values = absl::StrJoin(kube::Texts(Member(expression, "values")), ",");
    terms.push_back(op == "exists"         ? key
                    : op == "doesnotexist" ? "!" + key
                                           : absl::StrCat(key, " ", op, " (", values, ")"));
  }
  absl::StatusOr<LabelSelector> selector = LabelSelector::Parse(absl::StrJoin(terms, ","));
  return selector.ok() ? std::optional(*std::move(selector)) : std::nullopt;
}

Workload ReadReference(const kube::Json& reference) {
  return {kube::Text(kube::Member(reference, "kind")), kube::Text(kube::Member(reference, "name"))};
}

std::optional<Autoscaler::Metric> ReadScalingMetric(const kube::Json& entry) {
  using kube::Member;
  using kube::Text;
  const std::string source = Text(Member(entry, "type"));
  if (source != "Pods" && source != "Object" && source != "External") return std::nullopt;
  const kube::Json& spec = Member(entry, absl::AsciiStrToLower(source).c_str());
  const kube::Json& labels = Member(spec, "metric", "selector");
  const auto selector =
      SelectorFrom(Member(labels, "matchLabels"), Member(labels, "matchExpressions"));
  // The controller goes by the type only for an Object metric.
  const bool is_average = source == "Object" ? Member(spec, "target", "type") == "AverageValue"
                                             : Member(spec, "target", "averageValue").IsString();
  const Count thousandths =
      ParseQuantity(Text(Member(spec, "target", is_average ? "averageValue" : "value")), 1000);
  if (!selector || thousandths.value_or(0) == 0) return std::nullopt;
  Workload described = ReadReference(Member(spec, "describedObject"));
  if (described.kind == "Namespace") described.name.clear();
  return Autoscaler::Metric{{source, Text(Member(spec, "metric", "name")), *selector, described},
                            static_cast<double>(*thousandths) / 1000,
                            is_average};
}

}  // namespace

bool MetricQuestion::operator==(const MetricQuestion& other) const {
  return source == other.source && absl::EqualsIgnoreCase(name, other.name) &&
         selector == other.selector && described == other.described;
}

std::optional<Autoscaler> Autoscaler::Read(const kube::Json& object) {
  using kube::Member;
  const kube::Json& spec = Member(object, "spec");
  const kube::Json& status = Member(object, "status");
  Autoscaler read{.namespace_name = kube::MetadataText(object, "namespace"),
                  .name = kube::MetadataText(object, "name"),
                  .scaled = ReadReference(Member(spec, "scaleTargetRef")),
                  .min_replicas = ReplicaCount(Member(spec, "minReplicas")),
                  .replicas = std::max(ReplicaCount(Member(status, "currentReplicas")),
                                       ReplicaCount(Member(status, "desiredReplicas")))};
  for (const kube::Json& entry : kube::Elements(Member(spec, "metrics"))) {
    if (auto metric = ReadScalingMetric(entry)) read.metrics.push_back(*std::move(metric));
  }
  for (const kube::Json& condition : kube::Elements(Member(status, "conditions"))) {
    const auto is_failing = [&](const Metric& metric) {
      return kube::Text(Member(condition, "reason")) ==
             "FailedGet" + metric.question.source + "Metric";
    };
    if (std::ranges::none_of(read.metrics, is_failing)) continue;
    constexpr size_t kMaxMessageBytes = 1024;
    read.failure = kube::Text(Member(condition, "message")).substr(0, kMaxMessageBytes);
  }
  return read.metrics.empty() ? std::nullopt : std::optional(std::move(read));
}

Autoscaler::Move Autoscaler::MoveFor(const Metric& metric, double sum, size_t pods) const {
  if (replicas == 0 || (pods == 0 && metric.is_average)) return Move::kDown;
  const double shares = sum / metric.target;
  const auto count = static_cast<double>(pods);
  // The controller divides a Pods metric by the pods that have it, and any other by all replicas.
  // It multiplies the ratio of a plain value by the replicas that are ready.
  const double ratio = metric.question.source == "Pods" ? shares / count
                       : metric.is_average              ? shares / replicas
                                                        : shares;
  const bool is_high = ratio > 1 + kHpaTolerance;
  const bool needs_fewer = metric.is_average
                               ? ratio < 1 && std::ceil(shares) < replicas
                               : (ratio < 1 || is_high) && std::ceil(ratio * count) < replicas;
  if (needs_fewer && replicas > min_replicas) return Move::kDown;
  return is_high ? Move::kUp : Move::kNone;
}

std::optional<LabelSelector> ReadServiceSelector(const kube::Json& service) {
  auto selector = SelectorFrom(kube::Member(service, "spec", "selector"), kube::Json());
  return selector && !selector->empty() ? selector : std::nullopt;
}

}  // namespace cristat::cluster
