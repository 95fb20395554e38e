// Judges the requests that `cristat recommend` advises on a public trace, beside two other
// policies.
//
//   cristat-advice FOLDER
//
// The folder has a file vm_JOB_DAY for each day of each job, with a line for each five minutes. A
// line has the use of CPU and of memory, in percent. docs/performance.md says where to get one.

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <span>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "agent/history/advice/policy.h"
#include "agent/history/profiles/profiler.h"

namespace cristat {
namespace {

constexpr size_t kPointsOfDay = 288;

// The trace has no units. With these, no policy's least request or rounding plays a part.
constexpr double kCoresOfPercent = 0.16;
constexpr double kBytesOfPercent = 0.64 * (1 << 30);

struct Point {
  double cores = 0;
  double bytes = 0;
};
using Series = std::span<const Point>;
using Resource = double Point::*;

// Gives a series as the summaries of one container, so that the advice comes from the code that
// ships.
class TraceRecording final : public Recording {
 public:
  explicit TraceRecording(Series series) : series_(series) {}

  absl::StatusOr<Extent> FindExtent() override { return absl::UnimplementedError(""); }
  absl::StatusOr<uint64_t> ReadEvents(TimeRange /*range*/, uint64_t after,
                                      absl::FunctionRef<void(const Event&)> /*visit*/) override {
    return after;
  }

  absl::Status ReadMoments(TimeRange /*range*/, bool /*prefers_summaries*/,
                           absl::FunctionRef<bool(const Moment&)> visit) override {
    constexpr uint32_t kSeconds = kSummaryStep / 1s;
    Moment moment{.seconds = kSeconds,
                  .is_summary = true,
                  .rows = {{MakeEntity({Entity::Kind::kPod, "trace", "job", "job"})},
                           {MakeEntity({Entity::Kind::kContainer, "trace", "job", "task"})}}};
    for (const Point& point : series_) {
      moment.time += kSummaryStep;
      moment.end = moment.time + kSummaryStep - 1s;
      Row& row = moment.rows.back();
      row.figures.Set(Figure::kCpu, point.cores);
      row.figures.Set(Figure::kWorkingSet, point.bytes);
      row.stats = std::make_shared<SummaryStats>(SummaryStats{kSeconds, row.figures});
      visit(moment);
    }
    return absl::OkStatus();
  }

 private:
  Series series_;
};

double ByCristat(Series past, Series /*future*/, Resource resource) {
  TraceRecording recording(past);
  const Profile profile = history::ReadProfiles(recording, {}).value().begin()->second;
  const auto advise = resource == &Point::cores ? advice::AdviseCpu : advice::AdviseMemory;
  return advise(profile, {}, {}).advised.request.value_or(NAN);
}

double Peak(Series series, Resource resource) {
  return std::ranges::max(series, {}, resource).*resource;
}

// The VPA takes the 90th percentile of CPU samples, or of each day's peak of memory, and adds 15%.
// A sample's weight halves each day. The percentile is the end of a bucket, and each is 5% wider
// than the one before.
double ByVpa(Series past, Series /*future*/, Resource resource) {
  const bool is_cpu = resource == &Point::cores;
  const double first_width = is_cpu ? 0.01 : 1e7;
  const size_t stride = is_cpu ? 1 : kPointsOfDay;
  std::map<int, double> weights;
  double left = 0;
  for (size_t i = 0; i < past.size(); i += stride) {
    const double value = Peak(past.subspan(i, stride), resource);
    const double weight = std::exp2(static_cast<double>(i) / kPointsOfDay);
    weights[static_cast<int>(std::log1p(value * 0.05 / first_width) / std::log(1.05))] += weight;
    left += 0.9 * weight;
  }
  auto bucket = weights.begin();
  while ((left -= bucket->second) > 0) ++bucket;
  return first_width * (std::pow(1.05, bucket->first + 1) - 1) / 0.05 * 1.15;
}

double ByPeak(Series past, Series /*future*/, Resource resource) {
  return Peak(past, resource) * 1.15;
}

struct Case {
  Series past;
  Series future;
};

struct Score {
  double unused = 0;
  double requested = 0;
  double points = 0;
  double overrun_points = 0;
  size_t overrun_cases = 0;
};

Score Judge(const std::vector<Case>& cases, Resource resource,
            absl::FunctionRef<double(Series past, Series future, Resource)> policy) {
  Score score;
  for (const auto& [past, future] : cases) {
    const double request = policy(past, future, resource);
    for (const Point& point : future) {
      score.unused += std::max(request - point.*resource, 0.0);
      score.requested += request;
      score.points += 1;
      score.overrun_points += point.*resource > request ? 1 : 0;
    }
    score.overrun_cases += Peak(future, resource) > request ? 1 : 0;
  }
  return score;
}

void PrintScores(const char* split, const std::vector<Case>& cases, Resource resource) {
  const Score vpa = Judge(cases, resource, ByVpa);
  // This knows the future, and lets each series overrun as often as the VPA does on average.
  const auto by_hindsight = [&](Series /*past*/, Series future, Resource /*resource*/) {
    std::vector<Point> sorted(future.begin(), future.end());
    std::ranges::sort(sorted, std::greater(), resource);
    const double overruns = vpa.overrun_points / vpa.points * static_cast<double>(sorted.size());
    return sorted[static_cast<size_t>(overruns)].*resource;
  };
  const auto print = [&](absl::string_view policy, const Score& score) {
    const bool holds =
        score.unused <= 0.8 * vpa.unused && score.overrun_points <= vpa.overrun_points;
    std::cout << absl::StreamFormat("| %s | %s | %s | %.1f%% | %.2f | %.2f%% | %d of %d | %s |\n",
                                    split, resource == &Point::cores ? "CPU" : "memory", policy,
                                    100 * score.unused / score.requested, score.unused / vpa.unused,
                                    100 * score.overrun_points / score.points, score.overrun_cases,
                                    cases.size(),
                                    policy != "cristat" ? ""
                                    : holds             ? "0.80"
                                                        : "0.80, MISSED");
  };
  print("cristat", Judge(cases, resource, ByCristat));
  print("VPA", vpa);
  print("peak plus 15%", Judge(cases, resource, ByPeak));
  print("hindsight", Judge(cases, resource, by_hindsight));
}

using DaysOfJobs = std::map<std::string, std::map<int, std::vector<Point>>>;

absl::StatusOr<DaysOfJobs> ReadTrace(const std::string& folder) {
  DaysOfJobs jobs;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::vector<std::string> parts = absl::StrSplit(entry.path().filename().string(), '_');
    int day = 0;
    std::vector<Point> points;
    std::ifstream file(entry.path());
    for (double cpu = 0, memory = 0; file >> cpu >> memory && cpu >= 0 && memory >= 0;) {
      points.push_back({cpu * kCoresOfPercent, memory * kBytesOfPercent});
    }
    if (parts.size() != 3 || !absl::SimpleAtoi(parts[2], &day) || points.size() != kPointsOfDay) {
      return absl::InvalidArgumentError(
          entry.path().string() + ": expected the name vm_JOB_DAY, and 288 lines of two numbers");
    }
    jobs[parts[1]][day] = std::move(points);
  }
  if (error) return absl::InvalidArgumentError(folder + ": " + error.message());
  return jobs;
}

// Joins the days that follow each other, of every second job. The others chose the constants.
std::vector<std::vector<Point>> HeldOutSeries(const DaysOfJobs& jobs) {
  std::vector<std::vector<Point>> all;
  bool is_held_out = false;
  for (const auto& [job, days] : jobs) {
    if (!std::exchange(is_held_out, !is_held_out)) continue;
    for (const auto& [day, points] : days) {
      if (!days.contains(day - 1)) all.emplace_back();
      all.back().insert(all.back().end(), points.begin(), points.end());
    }
  }
  std::erase_if(all,
                [](const std::vector<Point>& series) { return series.size() == kPointsOfDay; });
  return all;
}

absl::Status Run(const std::string& folder) {
  const absl::StatusOr<DaysOfJobs> jobs = ReadTrace(folder);
  if (!jobs.ok()) return jobs.status();
  const std::vector<std::vector<Point>> all = HeldOutSeries(*jobs);
  if (all.empty())
    return absl::InvalidArgumentError(folder + ": too few jobs have two days in a row");
  std::vector<Case> halves;
  std::vector<Case> days;
  for (const Series series : all) {
    const size_t half = series.size() / kPointsOfDay / 2 * kPointsOfDay;
    halves.push_back({series.first(half), series.subspan(half)});
    for (size_t i = kPointsOfDay; i < series.size(); i += kPointsOfDay) {
      days.push_back(
          {series.subspan(i - kPointsOfDay, kPointsOfDay), series.subspan(i, kPointsOfDay)});
    }
  }
  std::cout << "| Advice from | Of | Policy | Unused | Unused, to the VPA's | Time overrun "
               "| Series overrun | Target |\n|---|---|---|--:|--:|--:|--:|---|\n";
  for (const Resource resource : {&Point::bytes, &Point::cores})
    PrintScores("the first half", halves, resource);
  for (const Resource resource : {&Point::bytes, &Point::cores})
    PrintScores("the day before", days, resource);
  return absl::OkStatus();
}

}  // namespace
}  // namespace cristat

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 2 ? cristat::Run(argv[1]) : absl::InvalidArgumentError("expected the trace's folder");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
