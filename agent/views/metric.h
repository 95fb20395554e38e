#pragma once

#include <array>
#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "agent/model/frame.h"
#include "agent/model/health.h"

// The terms in which metric_table.cc defines each metric once, for every view of it.
namespace cristat {

// Where a metric is served.
enum Surface : uint8_t {
  kResource = 1,  // /metrics/resource
  kCadvisor = 2,  // /metrics/cadvisor
  kCri = 4,       // ListPodSandboxMetrics
  kOwn = 8,       // /metrics
};

// What a series is about, which decides its first labels.
enum RowKind : uint8_t {
  kMachineRow = 1,  // no such labels
  kNodeRow = 2,
  kSystemRow = 4,
  kPodRow = 8,
  kPauseRow = 16,
  kContainerRow = 32,
  kEndedRow = 64,
};

// The working set as it was last served beside a CPU sample.
struct PairedWorkingSet {
  Count bytes;
  UnixNanos time = 0;
};

struct Row {
  const Frame* frame;
  Surface surface;
  RowKind kind;
  const Target* target = nullptr;
  const Sandbox* sandbox = nullptr;
  const Container* container = nullptr;
  UnixNanos created_at = 0;
  const Health* health = nullptr;      // on kOwn
  PairedWorkingSet* paired = nullptr;  // on kResource

  template <typename Value>
  const Sample<Value>* Find() const {
    if (kind == kMachineRow) return frame->FindOfNode<Value>();
    return kind == kEndedRow ? frame->FindLast<Value>(target->key) : frame->Find<Value>(*target);
  }
};

// The machine's row and then the node's are first, and the rows of a pod are together.
std::vector<Row> RowsOf(const Frame& frame, Surface surface);

// The labels of every row but the machine's on kCadvisor
// and kCri.
inline constexpr std::array<absl::string_view, 6> kCadvisorLabels = {
    "container", "id", "image", "name", "namespace", "pod"};

// The labels that say which row a series belongs to.
Labels LabelsOf(const Row& row);

// Whether those labels will stay as they are.
inline bool IsDescribed(const Row& row) {
  return (row.sandbox == nullptr || row.sandbox->described) &&
         (row.container == nullptr || row.container->described);
}

// Exact, unlike a double: `units` times ten to the power of minus `decimals`.
struct Decimal {
  uint64_t units;
  uint8_t decimals = 0;
};

class SeriesSink {
 public:
  using LabelValues = std::initializer_list<absl::string_view>;

  // `time` is 0 for a series without a timestamp.
  virtual void Add(Decimal value, UnixNanos time, LabelValues labels) = 0;

  // For the series that follow, when they are about a pod that is not the row's. `names` take the
  // place of the row's labels.
  virtual void UsePod(const Labels& /*pod_labels*/, const Labels& /*names*/) {}

 protected:
  ~SeriesSink() = default;
};

struct Metric {
  enum Type : uint8_t { kCounter, kGauge };

  std::string name;
  Type type;
  uint8_t surfaces;
  uint8_t rows;
  absl::string_view group;  // for --disable-metrics; empty if it cannot be switched off
  absl::string_view help;
  std::vector<absl::string_view> labels;  // after those of the row
  std::function<void(const Row&, SeriesSink&)> emit;
};

const std::vector<Metric>& AllMetrics();

// The page that documents them, in Markdown.
std::string MetricReference();

}  // namespace cristat
