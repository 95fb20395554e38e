#include "agent/cluster/metrics/kubelet_usage.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "agent/base/prometheus_reader.h"
#include "agent/base/text.h"

namespace cristat::cluster {
namespace {

// With these bounds, no figure overflows when it is converted or added to others.
constexpr double kMaxValue = 0x1p48;
constexpr int64_t kLatestTimeMs = int64_t{1} << 43;

// A container's first rate is the mean of its life, if that is between these two.
constexpr int64_t kMinLifeMs = 10'000;
constexpr int64_t kMaxLifeMs = 40'000;

// A rate is kept until a sample is this much newer, which keeps its window from being very short.
constexpr int64_t kMinWindowMs = 4'000;

std::array<std::string, 3> NamesIn(const LabelViews& labels) {
  std::array<std::string, 3> names;
  for (const auto& [key, value] : labels) {
    if (key == "namespace") names[0] = std::string{value};
    if (key == "pod") names[1] = std::string{value};
    if (key == "container") names[2] = ValidUtf8(value);
  }
  return names;
}

}  // namespace

absl::StatusOr<KubeletUsage::AllSeries> KubeletUsage::Parse(absl::string_view text,
                                                            int64_t now_ms) {
  static constexpr std::pair<absl::string_view, std::optional<double> Series::*> kFamilies[] = {
      {"cpu_usage_seconds_total", &Series::cpu_seconds},
      {"memory_working_set_bytes", &Series::working_set},
      {"start_time_seconds", &Series::started_at}};
  AllSeries all;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    absl::string_view name = LeadingMetricName(line);
    const bool is_node = absl::ConsumePrefix(&name, "node_");
    if (!is_node && !absl::ConsumePrefix(&name, "container_")) continue;
    const auto* family = std::ranges::find(kFamilies, name, [](const auto& f) { return f.first; });
    if (family == std::end(kFamilies)) continue;
    const std::optional<SampleLine> sample = ParseSampleLine(line);
    const auto labels = sample ? ParseLabels(sample->labels) : std::nullopt;
    int64_t time_ms = now_ms;
    if (!labels || (!sample->timestamp.empty() &&
                    (!absl::SimpleAtoi(sample->timestamp, &time_ms) || time_ms < 0))) {
      return absl::UnavailableError("cannot read the line " + PrintableAscii(line.substr(0, 200)));
    }
    const std::array<std::string, 3> names =
        is_node ? std::array<std::string, 3>() : NamesIn(*labels);
    if (!is_node && std::ranges::count(names, "") > 0) continue;
    Series& series = all[names];
    // Kubelet writes a zero for what it does not know.
    if (sample->value > 0 && sample->value < kMaxValue && time_ms < kLatestTimeMs) {
      series.*family->second = sample->value;
      if (family->second == &Series::cpu_seconds) series.time_ms = time_ms;
    }
  }
  if (all.empty()) return absl::UnavailableError("the reply has no figures of CPU or memory");
  return all;
}

std::optional<KubeletUsage::Rate> KubeletUsage::RateOf(const Series& series, const Series* before) {
  if (!series.cpu_seconds) return std::nullopt;
  double used = *series.cpu_seconds;
  int64_t window_ms = 0;
  if (before != nullptr) {
    used -= *before->cpu_seconds;
    window_ms = series.time_ms - before->time_ms;
  } else if (series.started_at) {
    window_ms = series.time_ms - static_cast<int64_t>(*series.started_at * 1000);
    if (window_ms < kMinLifeMs || window_ms > kMaxLifeMs) return std::nullopt;
  }
  if (window_ms <= 0) return std::nullopt;
  const double nano_cores = used * 1e12 / static_cast<double>(window_ms);
  return Rate{static_cast<uint64_t>(std::min(nano_cores + 0.5, kMaxValue)), window_ms};
}

absl::StatusOr<NodeUsage> KubeletUsage::Add(absl::string_view text, WallTime now) {
  absl::StatusOr<AllSeries> all = Parse(text, now.time_since_epoch() / 1ms);
  if (!all.ok()) return all.status();
  for (auto& [names, series] : *all) {
    const auto found = last_.find(names);
    const bool goes_on = found != last_.end() && found->second.cpu_seconds &&
                         series.cpu_seconds >= found->second.cpu_seconds &&
                         series.time_ms >= found->second.time_ms &&
                         series.started_at == found->second.started_at;
    if (goes_on && series.time_ms - found->second.time_ms < kMinWindowMs) {
      found->second.working_set = series.working_set;
      series = found->second;
    } else {
      series.rate = RateOf(series, goes_on ? &found->second : nullptr);
    }
  }
  last_ = *std::move(all);
  return MakeUsage();
}

NodeUsage KubeletUsage::MakeUsage() const {
  int64_t newest_ms = 0;
  for (const auto& [names, series] : last_) newest_ms = std::max(newest_ms, series.time_ms);
  NodeUsage usage{.time = WallTime(newest_ms * 1ms), .is_scraped = true};
  UsageLayout layout;
  for (const auto& [names, series] : last_) {
    const bool is_node = names[2].empty();
    if (!is_node && (layout.pods.empty() ||
                     layout.pods.back().Key() != UsageLayout::Pod{names[0], names[1]}.Key())) {
      layout.pods.push_back(
          {names[0], names[1], "", static_cast<uint32_t>(layout.containers.size())});
      usage.pods.emplace_back();
    }
    if (!is_node) {
      ++layout.pods.back().containers;
      layout.containers.push_back(names[2]);
      usage.containers.emplace_back();
    }
    if (!series.rate || !series.working_set) continue;
    (is_node ? usage.node : usage.containers.back()) = {series.rate->nano_cores,
                                                        static_cast<uint64_t>(*series.working_set)};
    // A pod has the time and the window of its oldest container.
    Count& age_ms = is_node ? usage.age_ms : usage.pods.back().age_ms;
    if (age_ms >= static_cast<uint64_t>(newest_ms - series.time_ms)) continue;
    age_ms = newest_ms - series.time_ms;
    (is_node ? usage.window_ms : usage.pods.back().window_ms) = series.rate->window_ms;
  }
  usage.layout = std::make_shared<UsageLayout>(std::move(layout));
  return usage;
}

}  // namespace cristat::cluster
