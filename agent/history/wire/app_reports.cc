#include "agent/history/wire/app_reports.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "agent/base/text.h"
#include "agent/history/wire/reports.h"

namespace cristat::push {
namespace {

using AppMessage = v1::AppReport::Metric;

uint32_t InMilliseconds(Duration duration) {
  return static_cast<uint32_t>(std::clamp<Duration>(duration, 0s, 24h) / 1ms);
}

const AppMetric* FindMetric(const AppUsage* usage, const std::string& name) {
  if (usage == nullptr) return nullptr;
  const auto found = std::ranges::find(usage->metrics, name, &AppMetric::name);
  return found == usage->metrics.end() ? nullptr : &*found;
}

bool HasNewSeries(const AppMetric& metric, const AppUsage* sent) {
  const AppMetric* before = FindMetric(sent, metric.name);
  return metric.series && (before == nullptr || before->series != metric.series);
}

// No less than the pod's report takes.
size_t EstimateReportBytes(const AppUsage& usage, const AppUsage* sent) {
  size_t bytes = 0;
  for (const AppMetric& metric : usage.metrics) {
    bytes +=
        64 + metric.name.size() + metric.failure.size() + sizeof(double) * metric.values.size();
    if (!HasNewSeries(metric, sent)) continue;
    for (const std::string& labels : *metric.series) bytes += 4 + labels.size();
  }
  return bytes;
}

void EncodeMetric(const AppMetric& metric, const AppUsage* sent, MonoTime now,
                  AppMessage& message) {
  message.set_name(metric.name);
  message.set_kind(static_cast<AppMessage::Kind>(metric.kind));
  if (HasNewSeries(metric, sent)) {
    message.mutable_series()->mutable_labels()->Add(metric.series->begin(), metric.series->end());
  }
  message.mutable_values()->Add(metric.values.begin(), metric.values.end());
  message.set_age_ms(InMilliseconds(now - metric.read_at));
  message.set_window_ms(InMilliseconds(metric.window));
  message.set_period_ms(InMilliseconds(metric.period));
  message.set_failure(metric.failure);
}

AppMetric DecodeMetric(const AppMessage& message, const AppMetric* before, MonoTime now) {
  constexpr size_t kMaxFailureBytes = 400;
  AppMetric metric{.name = message.name(),
                   .read_at = now - message.age_ms() * 1ms,
                   .window = message.window_ms() * 1ms,
                   .period = std::min<Duration>(message.period_ms() * 1ms, 1h),
                   .failure = Printable(message.failure().substr(0, kMaxFailureBytes))};
  if (message.kind() != AppMessage::GAUGE && message.kind() != AppMessage::COUNTER) {
    if (before == nullptr || metric.failure.empty()) return metric;
    AppMetric kept = *before;
    kept.failure = std::move(metric.failure);
    return kept;
  }
  const auto& labels = message.series().labels();
  auto series = message.has_series()
                    ? std::make_shared<const std::vector<std::string>>(labels.begin(), labels.end())
                : before != nullptr ? before->series
                                    : nullptr;
  if (!series || std::ssize(*series) != message.values_size()) {
    metric.failure = kNoRoomForSeries;
    return metric;
  }
  metric.kind = static_cast<AppMetric::Kind>(message.kind());
  metric.series = std::move(series);
  metric.values.reserve(message.values_size());
  for (const double value : message.values()) {
    metric.values.push_back(std::abs(value) < kMaxAppValue ? value : NAN);
  }
  return metric;
}

}  // namespace

std::string AppKey(absl::string_view namespace_name, absl::string_view name,
                   absl::string_view uid) {
  return absl::StrCat(namespace_name, "/", name, "/", uid);
}

void AppEncoder::Add(const NodeUsage& usage, MonoTime now, v1::Report& report) {
  // A server that had no room for a pod's series may have some by now.
  constexpr Duration kRetryInterval = 5min;
  absl::erase_if(sent_, [&](const auto& entry) {
    const Sent& sent = entry.second;
    return now - sent.at > kSeriesResendInterval || now - sent.whole_at > kRetryInterval;
  });
  struct Due {
    size_t bytes;
    uint32_t pod;
    std::string key;
    std::shared_ptr<const AppUsage> usage;
    std::shared_ptr<const AppUsage> sent;
  };
  std::vector<Due> due;
  for (const auto& [index, app] : usage.apps) {
    const UsageLayout::Pod& pod = usage.layout->pods[index];
    std::string key = AppKey(pod.namespace_name, pod.name, pod.uid);
    const auto found = sent_.find(key);
    const std::shared_ptr<const AppUsage> sent =
        found != sent_.end() ? found->second.usage : nullptr;
    if (sent == app) continue;
    due.push_back({EstimateReportBytes(*app, sent.get()), index, std::move(key), app, sent});
  }
  if (due.empty()) return;
  std::ranges::sort(due, {}, &Due::bytes);
  // Half of a report holds any one pod, and two such reports 110 pods of 1,000 series.
  size_t bytes = report.ByteSizeLong();
  const size_t limit = std::min<size_t>(bytes + kMaxReportBytes / 2, kMaxReportBytes);
  for (Due& pod : due) {
    if ((bytes += pod.bytes) > limit) return;
    v1::AppReport& message = *report.add_apps();
    message.set_pod(pod.pod);
    for (const AppMetric& metric : pod.usage->metrics) {
      EncodeMetric(metric, pod.sent.get(), now, *message.add_metrics());
    }
    Sent& sent = sent_[pod.key];
    sent = {std::move(pod.usage), now, pod.sent ? sent.whole_at : now};
  }
}

AppUsage Decode(const v1::AppReport& report, const AppUsage* before, MonoTime now) {
  AppUsage usage;
  for (const AppMessage& message : report.metrics()) {
    if (!IsAppMetricName(message.name()) || usage.metrics.size() == kMaxAppMetrics) continue;
    usage.metrics.push_back(DecodeMetric(message, FindMetric(before, message.name()), now));
  }
  return usage;
}

}  // namespace cristat::push
