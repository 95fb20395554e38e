#pragma once

#include <array>
#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "agent/model/frame.h"
#include "agent/model/health.h"

// These are the terms in which metric_table.cc defines each metric once, for every view of it.
namespace cristat {

// Says where a metric is served.
enum Endpoint : uint8_t {
  kResource = 1,  // This is /metrics/resource.
  kCadvisor = 2,  // This is /metrics/cadvisor.
  kCri = 4,       // This is ListPodSandboxMetrics.
  kOwn = 8,       // This is /metrics.
};

// Says what a series is about, which decides its first labels.
enum RowKind : uint8_t {
  kMachineRow = 1,  // Its series have no such labels.
  kNodeRow = 2,
  kSystemRow = 4,
  kPodRow = 8,
  kPauseRow = 16,
  kContainerRow = 32,
  kEndedRow = 64,
};

// This is the working set as it was last served beside a CPU sample.
struct PairedWorkingSet {
  Count bytes;
  WallTime time;
};

struct MetricRow {
  const Frame* frame;
  Endpoint endpoint;
  RowKind kind;
  const Target* target = nullptr;
  const Sandbox* sandbox = nullptr;
  const Container* container = nullptr;
  WallTime created_at;
  const Health* health = nullptr;      // Only kOwn has it.
  PairedWorkingSet* paired = nullptr;  // Only kResource has it.
  const Pod* pod = nullptr;            // It is set beside `sandbox`, except for an ended container.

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

// The machine's row and then the node's are first, and the rows of a pod are together.
std::vector<MetricRow> RowsOf(const Frame& frame, Endpoint endpoint);

// These are the labels of every row but the machine's on kCadvisor and kCri.
inline constexpr std::array<absl::string_view, 6> kCadvisorLabels = {
    "container", "id", "image", "name", "namespace", "pod"};

// Returns the labels that say which row a series belongs to.
Labels LabelsOf(const MetricRow& row);

// Returns whether those labels will stay as they are.
inline bool IsDescribed(const MetricRow& row) {
  return (row.sandbox == nullptr || row.sandbox->described) &&
         (row.container == nullptr || row.container->described);
}

// The value is `units` times ten to the power of minus `decimals`. Unlike a double, it is exact.
struct Decimal {
  uint64_t units;
  uint8_t decimals = 0;
};

class SeriesSink {
 public:
  using LabelValues = std::initializer_list<absl::string_view>;

  // `time` is 0 for a series without a timestamp.
  virtual void Add(Decimal value, WallTime time, LabelValues labels) = 0;

  // Call it before series that are about another pod than the row's. `names` take the place of the
  // row's labels.
  virtual void UsePod(const Labels& /*pod_labels*/, const Labels& /*names*/) {}

 protected:
  ~SeriesSink() = default;
};

struct Metric {
  enum Type : uint8_t { kCounter, kGauge };

  std::string name;
  Type type;
  uint8_t endpoints;
  uint8_t rows;
  // --disable-metrics takes it. It is empty if the metric cannot be switched off.
  absl::string_view group;
  absl::string_view help;
  std::vector<absl::string_view> labels;  // They follow those of the row.
  std::function<void(const MetricRow&, SeriesSink&)> emit;
};

const std::vector<Metric>& AllMetrics();

// Returns the page that documents them, in Markdown.
std::string MetricReference();

}  // namespace cristat
