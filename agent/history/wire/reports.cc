#include "agent/history/wire/reports.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "agent/base/text.h"

namespace cristat::push {
namespace {

using Changes = google::protobuf::RepeatedField<int64_t>;
using v1::Report;

// No real figure comes near this, and sums of many such cannot overflow.
constexpr uint64_t kMaxFigure = uint64_t{1} << 48;
constexpr int64_t kLatestTimeMs = int64_t{1} << 43;

template <typename Row>
struct Column {
  Count Row::*figure;
  const Changes& (Report::*read)() const;
  Changes* (Report::*write)();
};

constexpr Column<PodUsage> kPodColumns[] = {
    {&PodUsage::age_ms, &Report::pod_ages_ms, &Report::mutable_pod_ages_ms},
    {&PodUsage::window_ms, &Report::pod_windows_ms, &Report::mutable_pod_windows_ms},
    {&PodUsage::throttled_ratio, &Report::pod_throttled_ratios,
     &Report::mutable_pod_throttled_ratios},
    {&PodUsage::cpu_pressure_ratio, &Report::pod_cpu_pressure_ratios,
     &Report::mutable_pod_cpu_pressure_ratios},
    {&PodUsage::memory_pressure_ratio, &Report::pod_memory_pressure_ratios,
     &Report::mutable_pod_memory_pressure_ratios},
    {&PodUsage::receive_rate, &Report::pod_receive_rates, &Report::mutable_pod_receive_rates},
    {&PodUsage::send_rate, &Report::pod_send_rates, &Report::mutable_pod_send_rates}};

constexpr Column<ResourceUsage> kContainerColumns[] = {
    {&ResourceUsage::nano_cores, &Report::container_nano_cores,
     &Report::mutable_container_nano_cores},
    {&ResourceUsage::working_set, &Report::container_working_sets,
     &Report::mutable_container_working_sets}};

uint64_t Cell(Count figure) { return figure && *figure < kMaxFigure ? *figure + 1 : 0; }

Count Figure(bool is_known, uint64_t value) {
  return is_known && value < kMaxFigure ? Count(value) : std::nullopt;
}

template <typename Row>
void EncodeColumn(const Column<Row>& column, const std::vector<Row>& rows,
                  const std::vector<Row>* before, Report& report) {
  Changes& changes = *(report.*column.write)();
  for (size_t i = 0; i < rows.size(); ++i) {
    const uint64_t old = before != nullptr ? Cell((*before)[i].*column.figure) : 0;
    changes.Add(static_cast<int64_t>(Cell(rows[i].*column.figure) - old));
  }
  if (std::ranges::count(changes, 0) == changes.size()) changes.Clear();
}

template <typename Row>
bool DecodeColumn(const Column<Row>& column, const Report& report, std::vector<Row>& rows) {
  const Changes& changes = (report.*column.read)();
  if (changes.size() != std::ssize(rows)) return changes.empty();
  for (int i = 0; i < changes.size(); ++i) {
    Count& figure = rows[i].*column.figure;
    const uint64_t cell = Cell(figure) + static_cast<uint64_t>(changes[i]);
    if (cell > kMaxFigure) return false;
    figure = Figure(cell != 0, cell - 1);
  }
  return true;
}

void EncodeLayout(const UsageLayout& layout, v1::Layout& message) {
  for (const UsageLayout::Pod& pod : layout.pods) {
    v1::Layout::Pod& added = *message.add_pods();
    added.set_namespace_name(pod.namespace_name);
    added.set_name(pod.name);
    added.set_uid(pod.uid);
    for (uint32_t i = 0; i < pod.containers; ++i) {
      added.add_containers(layout.containers[pod.first_container + i]);
    }
  }
}

absl::StatusOr<NodeUsage> DecodeLayout(const v1::Layout& message) {
  size_t containers = 0;
  for (const v1::Layout::Pod& pod : message.pods()) containers += pod.containers_size();
  if (message.pods_size() > kMaxPods || containers > kMaxContainers) {
    return absl::InvalidArgumentError(absl::StrCat("a node may have at most ", kMaxPods,
                                                   " pods and ", kMaxContainers, " containers"));
  }
  UsageLayout layout;
  layout.pods.reserve(message.pods_size());
  layout.containers.reserve(containers);
  for (const v1::Layout::Pod& pod : message.pods()) {
    layout.pods.push_back({pod.namespace_name(), pod.name(), pod.uid(),
                           static_cast<uint32_t>(layout.containers.size()),
                           static_cast<uint32_t>(pod.containers_size())});
    for (const std::string& name : pod.containers()) layout.containers.push_back(ValidUtf8(name));
  }
  if (!std::ranges::is_sorted(layout.pods, {}, &UsageLayout::Pod::Key)) {
    return absl::InvalidArgumentError("the pods are not sorted");
  }
  return NodeUsage{.layout = std::make_shared<UsageLayout>(std::move(layout)),
                   .pods = std::vector<PodUsage>(message.pods_size()),
                   .containers = std::vector<ResourceUsage>(containers)};
}

}  // namespace

void Encode(const NodeUsage& usage, const NodeUsage* before, Report& report) {
  report.Clear();
  report.set_time_ms(usage.time.time_since_epoch() / 1ms);
  if (usage.age_ms) report.set_age_ms(*usage.age_ms);
  if (usage.window_ms) report.set_window_ms(*usage.window_ms);
  if (usage.node.nano_cores) report.set_nano_cores(*usage.node.nano_cores);
  if (usage.node.working_set) report.set_working_set(*usage.node.working_set);
  if (before == nullptr || before->layout != usage.layout) {
    EncodeLayout(*usage.layout, *report.mutable_layout());
    before = nullptr;
  }
  for (const auto& column : kPodColumns) {
    EncodeColumn(column, usage.pods, before != nullptr ? &before->pods : nullptr, report);
  }
  for (const auto& column : kContainerColumns) {
    EncodeColumn(column, usage.containers, before != nullptr ? &before->containers : nullptr,
                 report);
  }
}

absl::StatusOr<NodeUsage> Decode(const Report& report, const NodeUsage* before) {
  if (!report.has_layout() && before == nullptr) {
    return absl::InvalidArgumentError("the first report has no layout");
  }
  if (report.time_ms() < 0 || report.time_ms() > kLatestTimeMs) {
    return absl::InvalidArgumentError("the time is out of range");
  }
  absl::StatusOr<NodeUsage> usage = report.has_layout() ? DecodeLayout(report.layout()) : *before;
  if (!usage.ok()) return usage;
  usage->time = WallTime(report.time_ms() * 1ms);
  usage->age_ms = Figure(report.has_age_ms(), report.age_ms());
  usage->window_ms = Figure(report.has_window_ms(), report.window_ms());
  usage->node = {Figure(report.has_nano_cores(), report.nano_cores()),
                 Figure(report.has_working_set(), report.working_set())};
  bool fits = true;
  for (const auto& column : kPodColumns) fits &= DecodeColumn(column, report, usage->pods);
  for (const auto& column : kContainerColumns) {
    fits &= DecodeColumn(column, report, usage->containers);
  }
  if (!fits) {
    return absl::InvalidArgumentError("a list of changes does not fit the layout, or its range");
  }
  return usage;
}

}  // namespace cristat::push
