#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/kube/json.h"
#include "agent/model/label_selector.h"

namespace cristat::cluster {

// What an autoscaler asks a custom or an external metrics API for.
struct MetricQuestion {
  std::string source;  // "Pods", "Object" or "External".
  std::string name;
  LabelSelector selector;
  Workload described;  // Of an Object metric. A Namespace has no name here: it is the HPA's own.

  // Ignores the name's case, as the controller asks for an external metric in lower case.
  bool operator==(const MetricQuestion& other) const;
};

// A HorizontalPodAutoscaler, as far as is needed to foresee what it does with an answer.
struct Autoscaler {
  enum class Move : uint8_t { kDown, kNone, kUp };

  struct Metric {
    MetricQuestion question;
    double target = 0;
    bool is_average = false;  // The target is for each replica.
  };

  // Returns nothing for one that has no such metric.
  static std::optional<Autoscaler> Read(const kube::Json& object);

  // `sum` is that of an answer's values. `pods` is their number if the target is an average, and
  // else that of the ready replicas. In doubt it returns kDown.
  Move MoveFor(const Metric& metric, double sum, size_t pods) const;

  std::string namespace_name;
  std::string name;
  Workload scaled;
  std::vector<Metric> metrics;
  uint32_t min_replicas = 1;
  uint32_t replicas = 0;  // 0 until the controller has first looked at it.
  std::string failure;    // The controller's message, if it cannot get one of `metrics`.
};

// Returns the selector of a Service's pods, or nothing if it has none.
std::optional<LabelSelector> ReadServiceSelector(const kube::Json& service);

}  // namespace cristat::cluster
