#include "agent/history/why/series.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "absl/container/flat_hash_map.h"

namespace cristat::why {
namespace {

constexpr double kNoValue = std::numeric_limits<double>::quiet_NaN();

// These take 9 MiB, and a diagnosis holds up to four sets at once.
constexpr size_t kMaxPoints = 100'000;

Value SumOfKnown(Value a, Value b) { return a || b ? a.value_or(0) + b.value_or(0) : Value(); }

// On cgroup v1, buffered writes count for no cgroup, but they do for their process.
Value IoRateOf(const Row& row) {
  const Value counted = SumOfKnown(row.figures[Figure::kReadRate], row.figures[Figure::kWriteRate]);
  const Process* writer =
      row.processes ? Leader(row.processes->largest, &Process::write_rate) : nullptr;
  return std::max(counted, writer != nullptr ? Value(writer->write_rate) : Value());
}

// A sample of pressure is about 10 s, and then stands for 10 s more.
void BoundOwnPressure(std::vector<Point>& points) {
  Point& last = points.back();
  for (const Point& point : std::views::reverse(points)) {
    if (last.time - point.end > 20s) break;
    last.own_cpu_pressure =
        std::fmax(last.own_cpu_pressure, point.cpu + std::fmax(point.throttled, 0.0F));
  }
}

// Returns how many points it has added.
size_t AddStep(const Moment& step, SeriesSet& set) {
  absl::flat_hash_map<absl::string_view, std::shared_ptr<const Entity>> pods;
  for (const Row& row : step.rows) {
    if (row.entity->kind == Entity::Kind::kPod) pods[row.entity->key] = row.entity;
  }
  for (const Row& row : step.rows) {
    const Entity& entity = *row.entity;
    const auto pod = pods.find(entity.PodKey());
    if (entity.kind != Entity::Kind::kNode && pod == pods.end()) continue;
    Series& series = set.all[{entity.node, entity.key}];
    // The clock may have been set back.
    if (!series.points.empty() && step.time <= series.points.back().end) continue;
    series.entity = row.entity;
    if (pod != pods.end()) series.pod = pod->second;
    series.is_container =
        entity.kind == (step.is_standalone ? Entity::Kind::kPod : Entity::Kind::kContainer);
    series.points.push_back(Point::Of(step, row));
    BoundOwnPressure(series.points);
    if (row.processes) MergeProcesses(row.processes->largest, series.processes);
  }
  return step.rows.size();
}

}  // namespace

Point Point::Of(const Moment& step, const Row& row) {
  using enum Figure;
  const auto of = [&](Value value) { return static_cast<float>(value.value_or(kNoValue)); };
  const Figures& figures = row.figures;
  return {row.stats ? std::clamp(row.stats->first_seen, step.time, step.end) : step.time,
          row.stats ? std::clamp(row.stats->last_seen, step.time, step.end) : step.end,
          row.entity->created_at,
          of(figures[kCpu]),
          of(figures[kCpuRequest]),
          of(figures[kCpuLimit]),
          of(figures[kThrottled]),
          of(figures[kCpuWait]),
          of(figures[kUnreclaimable] ? figures[kUnreclaimable] : figures[kRss]),
          of(std::max(SumOfKnown(figures[kRss], figures[kCache]), figures[kWorkingSet])),
          of(figures[kMemoryRequest]),
          of(figures[kMemoryLimit]),
          of(figures[kCpuPressure]),
          of(figures[kMemoryPressure]),
          of(figures[kIoPressure]),
          of(IoRateOf(row)),
          of(row.Peak(kDisk)),
          of(figures[kDiskLimit])};
}

double MeanOf(Points points, float Point::*figure) {
  double sum = 0;
  double seconds = 0;
  for (const Point& point : points) {
    if (std::isnan(point.*figure)) continue;
    sum += point.*figure * point.seconds();
    seconds += point.seconds();
  }
  return seconds > 0 ? sum / seconds : kNoValue;
}

double MaxOf(Points points, float Point::*figure) {
  double highest = kNoValue;
  for (const Point& point : points) highest = std::fmax(highest, point.*figure);
  return highest;
}

Points Series::Within(TimeRange range) const {
  const auto first = std::ranges::lower_bound(points, range.since, {}, &Point::end);
  return {first, std::ranges::upper_bound(first, points.end(), range.until, {}, &Point::time)};
}

Points Series::RunUntil(WallTime time) const {
  const Points earlier = Within({kEpoch, time});
  size_t first = earlier.size();
  while (first > 0 && earlier[first - 1].created_at == earlier.back().created_at) --first;
  return earlier.subspan(first);
}

const Series* SeriesSet::Find(const std::string& namespace_name, const std::string& pod,
                              const std::string& container, const std::string& node) const {
  const auto kind = container.empty() ? Entity::Kind::kPod : Entity::Kind::kContainer;
  const auto found = all.find({node, MakeEntity({kind, namespace_name, pod, container})->key});
  return found == all.end() ? nullptr : &found->second;
}

Duration StepFor(TimeRange range) {
  constexpr int64_t kMaxLongSteps = 288;
  const Duration length = range.until - range.since;
  if (length <= 6min) return 1s;
  if (length <= 20min) return 5s;
  return length <= 2h ? 30s : (length / kSummaryStep / kMaxLongSteps + 1) * kSummaryStep;
}

absl::StatusOr<SeriesSet> ReadSeries(Sources& sources, const Scope& scope, TimeRange range,
                                     const std::function<void(const Moment*)>& also) {
  for (Duration step = StepFor(range);; step = step < 30s            ? 30s
                                               : step < kSummaryStep ? Duration(kSummaryStep)
                                                                     : 6 * step) {
    SeriesSet set{.step = step};
    size_t points = 0;
    if (also) also(nullptr);
    absl::StatusOr<std::vector<Gap>> gaps =
        sources.ReadSteps(scope, range, step, [&](const Moment& moment) {
          if (also) also(&moment);
          return (points += AddStep(moment, set)) <= kMaxPoints;
        });
    if (gaps.ok() && points > kMaxPoints) gaps = absl::OutOfRangeError("there are too many pods");
    if (gaps.ok()) {
      set.gaps = *std::move(gaps);
      return set;
    }
    if (!absl::IsOutOfRange(gaps.status()) || step > range.until - range.since)
      return gaps.status();
  }
}

}  // namespace cristat::why
