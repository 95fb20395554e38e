#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/node/views/metric.h"

namespace cristat {
namespace {

struct Page {
  Endpoint endpoint;
  absl::string_view path;
  absl::string_view introduction;
};

constexpr Page kPages[] = {
    {kResource, "/metrics/resource",
     "What metrics-server reads. Containers have the labels `container`, `namespace` and `pod`, "
     "and pods the last two."},
    {kCadvisor, "/metrics/cadvisor",
     "Every series but the machine's has the labels `container`, `id`, `image`, `name`, "
     "`namespace` and `pod`. Those marked CRI are also served by `ListPodSandboxMetrics`, cut to "
     "whole numbers. [parity.md](parity.md) lists the differences from kubelet."},
    {kOwn, "/metrics",
     "Labelled like `/metrics/resource`, and ended containers also by `id`. No sample has a "
     "timestamp. [calculations.md](calculations.md) says how each is worked out."},
};

std::string RowNames(uint8_t rows) {
  constexpr std::array<absl::string_view, 7> kNames = {"machine", "node",      "system", "pod",
                                                       "pause",   "container", "ended"};
  constexpr uint8_t kEveryCgroup = kNodeRow | kSystemRow | kPodRow | kPauseRow | kContainerRow;
  if (rows == kEveryCgroup) return "every cgroup";
  // Beside other rows, the machine's only carries the series of what has ended.
  if (rows != kMachineRow) rows &= ~kMachineRow;
  std::vector<absl::string_view> names;
  for (size_t bit = 0; bit < kNames.size(); ++bit) {
    if ((rows >> bit & 1) != 0) names.push_back(kNames[bit]);
  }
  return absl::StrJoin(names, ", ");
}

}  // namespace

std::string MetricReference() {
  std::string page =
      "# Metrics\n\n"
      "This page is the output of `cristat metrics`. A series is absent where its value is unknown."
      "\n`--disable-metrics GROUP` switches a group off, along with any reads of its own.\n";
  for (const auto& [endpoint, path, introduction] : kPages) {
    absl::StrAppend(&page, "\n## ", path, "\n\n", introduction,
                    "\n\n| Name | Type | Of | Group | Meaning |\n|---|---|---|---|---|\n");
    for (const Metric& metric : AllMetrics()) {
      if ((metric.endpoints & endpoint) == 0) continue;
      const std::string labels =
          metric.labels.empty() ? "" : absl::StrCat("{", absl::StrJoin(metric.labels, ","), "}");
      absl::StrAppend(&page, "| `", metric.name, labels, "` | ",
                      metric.type == Metric::kCounter ? "counter" : "gauge",
                      (metric.endpoints & kCri) != 0 ? ", CRI" : "", " | ", RowNames(metric.rows),
                      " | ", metric.group, " | ", metric.help, " |\n");
    }
  }
  return page;
}

}  // namespace cristat
