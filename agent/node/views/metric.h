#pragma once

#include <array>
#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "agent/model/frame.h"
#include "agent/model/health.h"

// The types with which metric_table.cc defines each metric once, for Prometheus and the CRI. A view
// takes RowsOf(frame), and calls each Metric's `emit` on each row to get the series.
namespace cristat {

// Where a metric is served, as bits of Metric::endpoints.
enum Endpoint : uint8_t {
  kResource = 1,  // /metrics/resource
  kCadvisor = 2,  // /metrics/cadvisor
  kCri = 4,       // ListPodSandboxMetrics
  kOwn = 8,       // /metrics
};

// What a series is about, which decides its first labels, as bits of Metric::rows.
enum RowKind : uint8_t {
  kMachineRow = 1,  // No target, and no labels of its own.
  kNodeRow = 2,
  kSystemRow = 4,
  kPodRow = 8,
  kPauseRow = 16,
  kContainerRow = 32,
  kEndedRow = 64,
};

// The working set last served under a CPU sample's timestamp: see WorkingSetBesideCpu.
struct PairedWorkingSet {
  Count bytes;
  WallTime time;
};

// One subject of series, such as a container, a pod or the node. Points into the frame.
struct MetricRow {
  const Frame* frame;
  Endpoint endpoint;
  RowKind kind;
  const Target* target = nullptr;
  const Sandbox* sandbox = nullptr;
  const Container* container = nullptr;
  WallTime created_at;
  const Health* health = nullptr;      // Only for kOwn.
  PairedWorkingSet* paired = nullptr;  // Only for kResource.
  const Pod* pod = nullptr;            // Set with `sandbox`, except for an ended container.

  template <typename Value>
  const Sample<Value>* Find(Table<Value> Frame::*table) const {
    return kind == kEndedRow ? (frame->*table).FindLast(target->key)
                             : (frame->*table).Find(*target);
  }

  template <typename Value>
  const Sample<Value>* Find(NodeSample<Value> Frame::*sample) const {
    return (frame->*sample).get();
  }
};

// Returns the machine's row, the node's, and then the others, with each pod's rows together.
std::vector<MetricRow> RowsOf(const Frame& frame, Endpoint endpoint);

// The labels of every row but the machine's, on kCadvisor and kCri.
inline constexpr std::array<absl::string_view, 6> kCadvisorLabels = {
    "container", "id", "image", "name", "namespace", "pod"};

// Returns the labels that say which row a series belongs to.
Labels LabelsOf(const MetricRow& row);

// The exact value units / 10^decimals. For example, {1500, 3} is 1.5.
struct Decimal {
  uint64_t units;
  uint8_t decimals = 0;
};

// Receives the series that a metric emits for a row. Each output format implements it.
class SeriesSink {
 public:
  using LabelValues = std::initializer_list<absl::string_view>;

  // `time` is 0 for a series without a timestamp.
  virtual void Add(Decimal value, WallTime time, LabelValues labels) = 0;

  // Call before adding series about a pod other than the row's. `names` replace the row's labels.
  virtual void UsePod(const Labels& /*pod_labels*/, const Labels& /*names*/) {}

 protected:
  ~SeriesSink() = default;
};

// One metric family: its name, where it is served, and how its values come from a row.
struct Metric {
  enum Type : uint8_t { kCounter, kGauge };

  std::string name;
  Type type;
  uint8_t endpoints;
  uint8_t rows;
  // The name for --disable-metrics. Empty if the metric cannot be switched off.
  absl::string_view group;
  absl::string_view help;
  std::vector<absl::string_view> labels;  // Label names, after those of the row.
  std::function<void(const MetricRow&, SeriesSink&)> emit;
};

const std::vector<Metric>& AllMetrics();

// Returns the page that documents them, in Markdown.
std::string MetricReference();

}  // namespace cristat
