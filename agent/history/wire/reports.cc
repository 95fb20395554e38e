#include "agent/history/wire/reports.h"

#include <algorithm>
#include <functional>

#include "absl/strings/str_cat.h"
#include "agent/base/text.h"

namespace cristat::push {
namespace {

using Changes = google::protobuf::RepeatedField<int64_t>;
using v1::Report;

// No real figure comes near this, and sums of many such cannot overflow.
constexpr uint64_t kMaxFigure = uint64_t{1} << 48;
constexpr int64_t kMaxTimeMs = int64_t{1} << 43;

// One list of changes in a report.
struct Field {
  const Changes& (Report::*read)() const;
  Changes* (Report::*write)();
};

// In the order of kPodMetrics.
constexpr Field kPodMetricFields[] = {
    {&Report::pod_throttled_ratios, &Report::mutable_pod_throttled_ratios},
    {&Report::pod_cpu_pressure_ratios, &Report::mutable_pod_cpu_pressure_ratios},
    {&Report::pod_memory_pressure_ratios, &Report::mutable_pod_memory_pressure_ratios},
    {&Report::pod_receive_rates, &Report::mutable_pod_receive_rates},
    {&Report::pod_send_rates, &Report::mutable_pod_send_rates},
};
static_assert(std::size(kPodMetricFields) == kPodMetrics.size());

// Calls `visit` with each field, the rows that it is about, and what gives a row's figure for it.
template <typename Visit>
void ForEachField(Visit visit) {
  visit({&Report::pod_ages_ms, &Report::mutable_pod_ages_ms}, &NodeUsage::pods, &PodUsage::age_ms);
  visit({&Report::pod_windows_ms, &Report::mutable_pod_windows_ms}, &NodeUsage::pods,
        &PodUsage::window_ms);
  for (size_t i = 0; i < kPodMetrics.size(); ++i) {
    visit(
        kPodMetricFields[i], &NodeUsage::pods, [i](auto& pod) -> auto& { return pod.metrics[i]; });
  }
  visit({&Report::pod_reserved_millicores, &Report::mutable_pod_reserved_millicores},
        &NodeUsage::pods, &PodUsage::reserved_millicores);
  visit({&Report::pod_reserved_mebibytes, &Report::mutable_pod_reserved_mebibytes},
        &NodeUsage::pods, &PodUsage::reserved_mebibytes);
  visit({&Report::container_nano_cores, &Report::mutable_container_nano_cores},
        &NodeUsage::containers, &ResourceUsage::nano_cores);
  visit({&Report::container_working_sets, &Report::mutable_container_working_sets},
        &NodeUsage::containers, &ResourceUsage::working_set);
}

uint64_t Cell(Count figure) { return figure && *figure < kMaxFigure ? *figure + 1 : 0; }

Count CountIf(bool is_known, uint64_t value) {
  return is_known && value < kMaxFigure ? Count(value) : std::nullopt;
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
  if (usage.cpu_pressure) report.set_cpu_pressure(*usage.cpu_pressure);
  if (usage.memory_pressure) report.set_memory_pressure(*usage.memory_pressure);
  if (usage.io_pressure) report.set_io_pressure(*usage.io_pressure);
  if (before == nullptr || before->layout != usage.layout) {
    EncodeLayout(*usage.layout, *report.mutable_layout());
    before = nullptr;
  }
  ForEachField([&](Field field, auto rows, auto figure_of) {
    Changes& changes = *(report.*field.write)();
    for (size_t i = 0; i < (usage.*rows).size(); ++i) {
      const uint64_t old = before != nullptr ? Cell(std::invoke(figure_of, (before->*rows)[i])) : 0;
      changes.Add(static_cast<int64_t>(Cell(std::invoke(figure_of, (usage.*rows)[i])) - old));
    }
    if (std::ranges::count(changes, 0) == changes.size()) changes.Clear();
  });
}

absl::StatusOr<NodeUsage> Decode(const Report& report, const NodeUsage* before) {
  if (!report.has_layout() && before == nullptr) {
    return absl::InvalidArgumentError("the first report has no layout");
  }
  if (report.time_ms() < 0 || report.time_ms() > kMaxTimeMs) {
    return absl::InvalidArgumentError("the time is out of range");
  }
  absl::StatusOr<NodeUsage> usage = report.has_layout() ? DecodeLayout(report.layout()) : *before;
  if (!usage.ok()) return usage;
  usage->time = WallTime(report.time_ms() * 1ms);
  usage->age_ms = CountIf(report.has_age_ms(), report.age_ms());
  usage->window_ms = CountIf(report.has_window_ms(), report.window_ms());
  usage->node = {CountIf(report.has_nano_cores(), report.nano_cores()),
                 CountIf(report.has_working_set(), report.working_set())};
  usage->cpu_pressure = CountIf(report.has_cpu_pressure(), report.cpu_pressure());
  usage->memory_pressure = CountIf(report.has_memory_pressure(), report.memory_pressure());
  usage->io_pressure = CountIf(report.has_io_pressure(), report.io_pressure());
  bool fits = true;
  ForEachField([&](Field field, auto rows, auto figure_of) {
    const Changes& changes = (report.*field.read)();
    fits &= changes.empty() || changes.size() == std::ssize(*usage.*rows);
    for (int i = 0; fits && i < changes.size(); ++i) {
      Count& figure = std::invoke(figure_of, (*usage.*rows)[i]);
      const uint64_t cell = Cell(figure) + static_cast<uint64_t>(changes[i]);
      fits = cell <= kMaxFigure;
      figure = CountIf(cell != 0, cell - 1);
    }
  });
  if (!fits) {
    return absl::InvalidArgumentError("a list of changes does not fit the layout, or its range");
  }
  return usage;
}

}  // namespace cristat::push
