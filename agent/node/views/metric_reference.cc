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
     "metrics-server reads these series. A container has the labels `container`, `namespace` and "
     "`pod`, and a pod has the last two."},
    {kCadvisor, "/metrics/cadvisor",
     "These are cAdvisor's series. All but the machine's have the labels `container`, `id`, "
     "`image`, `name`, `namespace` and `pod`."},
    {kOwn, "/metrics",
     "These are cristat's own series, without timestamps. They are labelled like those of "
     "`/metrics/resource`, and ended containers also have an `id`."},
};

std::string RowNames(uint8_t rows) {
  constexpr std::array<absl::string_view, 7> kNames = {"machine", "node",      "system", "pod",
                                                       "pause",   "container", "ended"};
  constexpr uint8_t kEveryCgroup = kNodeRow | kSystemRow | kPodRow | kPauseRow | kContainerRow;
  if (rows == kEveryCgroup) return "every cgroup";
  // A metric that has other rows too uses the machine's row only for containers that have ended.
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
      "A series is absent where its value is unknown. `--disable-metrics GROUP` switches a group "
      "off,\nalong with its reads. `ListPodSandboxMetrics` also serves the series marked CRI, as "
      "whole numbers.\n";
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
