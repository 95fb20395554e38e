// OpenMetrics wants each series in one piece, and a recording has them side by side. So all of the
// samples are held until the end.

#include <array>
#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/base/prometheus_writer.h"
#include "agent/commands/history/history.h"

namespace cristat::history {
namespace {

using enum Figure;

// So many take up to 64 MiB. In the chart's pod, that counts toward the agent's own memory limit.
constexpr size_t kMaxSamples = 2'000'000;
constexpr size_t kSamplesForRow = 50;  // A row takes as much memory as this many.

struct Family {
  const char* name;  // A counter's samples have "_total" after it.
  Figure figure;
  std::optional<Entity::Kind> only;  // If set, only this kind of row has the series.
};

// Where the agent serves a series of the same meaning, the name is the same.
constexpr Family kFamilies[] = {
    {"container_cpu_usage_seconds", kCpuTime},
    {"container_cpu_cfs_periods", kPeriods},
    {"container_cpu_cfs_throttled_periods", kThrottledPeriods},
    {"container_cpu_cfs_throttled_seconds", kThrottledTime},
    {"container_memory_working_set_bytes", kWorkingSet},
    {"container_memory_rss", kRss},
    {"container_memory_cache", kCache},
    {"container_spec_memory_limit_bytes", kMemoryLimit},
    {"container_fs_reads_bytes", kRead},
    {"container_fs_writes_bytes", kWritten},
    {"container_network_receive_bytes", kReceived},
    {"container_network_transmit_bytes", kSent},
    {"cristat_container_cpu_peak_cores", kCpuPeak, Entity::Kind::kContainer},
    {"cristat_container_memory_peak_working_set_bytes", kWorkingSetPeak, Entity::Kind::kContainer},
    {"cristat_container_oom_kills", kOomKills, Entity::Kind::kContainer},
    {"cristat_pod_cpu_peak_cores", kCpuPeak, Entity::Kind::kPod},
    {"cristat_pod_memory_peak_working_set_bytes", kWorkingSetPeak, Entity::Kind::kPod},
    {"cristat_pod_oom_kills", kOomKills, Entity::Kind::kPod},
};

void WriteLabels(const Entity& entity, const std::string& node, std::string& labels) {
  using enum Entity::Kind;
  OutputBuffer out(labels);
  WriteLabel("node", entity.node.empty() ? node : entity.node, out);
  if (entity.kind == kNode) WriteLabel("id", "/", out);
  if (entity.kind >= kNamespace) WriteLabel("namespace", entity.namespace_name, out);
  if (entity.kind == kWorkload) {
    WriteLabel("workload", entity.name, out);
    WriteLabel("workload_kind", entity.workload.kind, out);
  }
  if (entity.kind >= kPod) WriteLabel("pod", entity.pod, out);
  if (entity.kind == kContainer) WriteLabel("container", entity.name, out);
}

class Exposition {
 public:
  absl::Status Add(const Moment& step, const table::ViewOptions& view) {
    if (step.end <= latest_) {
      ++steps_left_out_;
      return absl::OkStatus();
    }
    latest_ = step.end;
    for (const table::Item& item : ListedInHistory(step, view)) {
      Add(item, step.is_cluster ? "" : item.row.entity->name);
    }
    if (samples_ + series_.size() * kSamplesForRow <= kMaxSamples) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat("-o openmetrics gives at most ", kMaxSamples,
                     " samples at once, so take a longer --step, a shorter range or a filter"));
  }

  absl::Status Print(std::ostream& out) const {
    if (steps_left_out_ > 0) {
      Log(absl::StrCat("the clock was set back, and Prometheus takes no time twice, so ",
                       steps_left_out_, " steps are left out"));
    }
    std::string line;
    for (size_t i = 0; i < std::size(kFamilies); ++i) {
      const Family& family = kFamilies[i];
      const bool is_counter = InfoOf(family.figure).over_time == FigureInfo::kCounter;
      PrometheusWriter(line).Header(family.name, is_counter, "");
      out << line;
      const std::string name = absl::StrCat(family.name, is_counter ? "_total" : "");
      for (const auto& [labels, series] : series_) {
        for (const auto [time, value] : series[i].points) {
          PrometheusWriter(line).BeginSample(name, labels).EndSample(value, ToUnixSeconds(time));
          out << line;
        }
      }
    }
    return StatusOf(out << "# EOF\n");
  }

 private:
  struct Point {
    WallTime time;
    double value;
  };

  struct Series {
    std::vector<Point> points;
    double increases = 0;  // Of a group's pods, so far.
  };

  void Add(const table::Item& item, const std::string& node) {
    const Row& row = item.row;
    std::string labels;
    WriteLabels(*row.entity, node, labels);
    auto& series = series_[labels];
    for (size_t i = 0; i < series.size(); ++i) {
      const Figure figure = kFamilies[i].figure;
      Value value = row.figures[figure];
      // A group has no counters of its own, so its pods' increases are added up.
      if (!value && row.entity->IsGroup() && row.stats->increases[figure]) {
        value = series[i].increases += *row.stats->increases[figure];
      }
      // A sample has no way to say that it is only a part.
      if (!value || row.is_partial) continue;
      if (kFamilies[i].only.value_or(row.entity->kind) != row.entity->kind) continue;
      series[i].points.push_back({latest_, *value});
      ++samples_;
    }
    for (const table::Item& child : item.children) Add(child, node);
  }

  std::map<std::string, std::array<Series, std::size(kFamilies)>> series_;
  WallTime latest_ = WallTime::min();
  size_t samples_ = 0;
  size_t steps_left_out_ = 0;
};

}  // namespace

absl::Status PrintOpenMetrics(Recording& recording, const HistoryQuery& query, std::ostream& out) {
  Exposition exposition;
  const absl::Status status =
      ForEachStep(recording, query, query.PrintedStep(),
                  [&](const Moment& step) { return exposition.Add(step, query.view); });
  return status.ok() ? exposition.Print(out) : status;
}

}  // namespace cristat::history
