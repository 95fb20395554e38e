#include "agent/cluster/metrics/app_table.h"

#include "agent/history/wire/app_reports.h"

namespace cristat::cluster {
namespace {

// Large pods get only half of a node's room, so that they cannot crowd out another tenant's.
constexpr size_t kMaxAppBytesOfNode = 32 << 20;
constexpr size_t kSmallAppBytes = 32 << 10;

size_t BytesHeldBy(const AppUsage& usage) {
  size_t bytes = 128;
  for (const AppMetric& metric : usage.metrics) {
    bytes += sizeof metric + metric.name.size() + metric.failure.size();
    if (!metric.series) continue;
    for (const std::string& labels : *metric.series) {
      bytes += sizeof(std::string) + labels.size() + sizeof(double);
    }
  }
  return bytes;
}

}  // namespace

void AppTable::Take(const push::v1::Report& report, const UsageLayout& layout, MonoTime now) {
  const MutexLock lock(mutex_);
  for (const push::v1::AppReport& app : report.apps()) {
    if (app.pod() >= layout.pods.size()) continue;
    const UsageLayout::Pod& pod = layout.pods[app.pod()];
    const std::string key = push::AppKey(pod.namespace_name, pod.name, pod.uid);
    Entry entry;
    if (auto before = pods_.extract(key)) entry = std::move(before.mapped());
    bytes_ -= entry.bytes;
    AppUsage usage = push::Decode(app, entry.usage.get(), now);
    if (const size_t bytes = BytesHeldBy(usage);
        bytes > kSmallAppBytes && bytes_ + bytes > kMaxAppBytesOfNode / 2) {
      for (AppMetric& metric : usage.metrics) {
        metric = {.name = metric.name, .period = metric.period, .failure = push::kNoRoomForSeries};
      }
    }
    entry.bytes = key.size() + BytesHeldBy(usage);
    if (bytes_ + entry.bytes > kMaxAppBytesOfNode) continue;
    const Duration period = usage.metrics.empty() ? 0s : usage.metrics.front().period;
    entry.expires_at = now + 2 * period + kAppValueLifetime;
    entry.usage = std::make_shared<const AppUsage>(std::move(usage));
    bytes_ += entry.bytes;
    pods_[key] = std::move(entry);
  }
}

void AppTable::ForgetExpired(MonoTime now) {
  const MutexLock lock(mutex_);
  for (auto entry = pods_.begin(); entry != pods_.end();) {
    const bool has_expired = entry->second.expires_at < now;
    if (has_expired) bytes_ -= entry->second.bytes;
    has_expired ? pods_.erase(entry++) : static_cast<void>(++entry);
  }
}

std::shared_ptr<const AppUsage> AppTable::Find(absl::string_view namespace_name,
                                               absl::string_view name,
                                               absl::string_view uid) const {
  const MutexLock lock(mutex_);
  const auto found = pods_.find(push::AppKey(namespace_name, name, uid));
  return found == pods_.end() ? nullptr : found->second.usage;
}

}  // namespace cristat::cluster
