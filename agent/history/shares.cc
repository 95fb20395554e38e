#include "agent/history/shares.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "agent/history/events/event_texts.h"
#include "agent/history/recording.h"

namespace cristat::history {
namespace {

using Label = Labels::value_type;

// Each pod's own allowance. Its rows are those of its containers and volumes.
constexpr size_t kLabelBytesPerPod = 1 << 10;
constexpr size_t kRowsPerPod = 8;
constexpr int kEventBurst = 100;
constexpr Duration kEventInterval = 10s;

// A pod that goes on losing something is not announced again.
constexpr Duration kQuietBeforeNewLoss = 10min;

// A label costs a few bytes to store beyond its texts.
size_t SizeOf(const Label& label) { return label.first.size() + label.second.size() + 6; }

bool ExceedsAllowance(const Labels& labels) {
  size_t size = 0;
  return std::ranges::any_of(
      labels, [&](const Label& label) { return (size += SizeOf(label)) > kLabelBytesPerPod; });
}

// Returns whether the label names a pod's workload, or is one that people commonly select by.
bool IsCommon(const Label& label) {
  const std::string& key = label.first;
  return IsWorkloadLabel(key) || key == "app" || key == "k8s-app" || key == "name" ||
         key.starts_with("app.kubernetes.io/") || key.starts_with("batch.kubernetes.io/");
}

}  // namespace

Labels LabelPool::Take(const Labels& labels, size_t own_bytes) {
  std::vector<const Label*> ranked;
  ranked.reserve(labels.size());
  for (const Label& label : labels) ranked.push_back(&label);
  std::ranges::sort(ranked, {}, [](const Label* label) {
    return std::tuple(!IsCommon(*label), SizeOf(*label), absl::string_view(label->first));
  });
  Labels kept;
  for (const Label* label : ranked) {
    const size_t size = SizeOf(*label);
    if (size <= own_bytes) {
      own_bytes -= size;
    } else if (!paid_.contains(*label)) {
      if (size > left_) continue;
      left_ -= size;
      paid_.insert(*label);
    }
    kept.push_back(*label);
  }
  std::ranges::sort(kept);
  return kept;
}

RecordingShares::RecordingShares(uint64_t recording_bytes)
    : label_pool_(std::clamp<uint64_t>(recording_bytes >> 14, 2 << 10, 128 << 10)),
      row_pool_(std::max<uint64_t>(recording_bytes >> 21, 32)),
      event_limits_(kEventBurst * kEventInterval) {}

std::optional<Moment> RecordingShares::Fit(const Moment& moment, MonoTime now,
                                           std::vector<Event>& events) {
  std::vector<const Row*> long_labelled;
  absl::flat_hash_set<const Row*> left_out;
  absl::flat_hash_map<absl::string_view, size_t> pooled_rows;
  // MomentMaker puts a pod's containers after it, and then its volumes.
  const Entity* pod = nullptr;
  size_t rows = 0;
  for (const Row& row : moment.rows) {
    if (row.entity->kind == Entity::Kind::kPod) {
      pod = row.entity.get();
      rows = 0;
      if (ExceedsAllowance(pod->labels)) long_labelled.push_back(&row);
    } else if (pod != nullptr && row.entity->PodKey() == pod->key && ++rows > kRowsPerPod &&
               ++pooled_rows[pod->namespace_name] > row_pool_ &&
               row.figures[Figure::kNewOomKills].value_or(0) == 0) {
      left_out.insert(&row);
      Announce(*pod, kRows, now);
    }
  }
  if (now - pools_filled_at_ >= Duration(kSummaryStep)) {
    pools_filled_at_ = now;
    pools_.clear();
    long_labelled_.clear();
  }
  CutLabels(long_labelled);
  for (const CutPod& entry : long_labelled_) {
    if (entry.cut != entry.whole) Announce(*entry.cut, kLabels, now);
  }
  CutEvents(now, events);
  std::erase_if(last_losses_,
                [&](const auto& entry) { return now - entry.second > kQuietBeforeNewLoss; });
  if (long_labelled.empty() && left_out.empty()) return std::nullopt;

  Moment fitted{moment.time, moment.end, moment.seconds, moment.is_summary, moment.is_standalone};
  for (const Row& row : moment.rows) {
    if (left_out.contains(&row)) continue;
    const auto cut = std::ranges::find(long_labelled_, row.entity, &CutPod::whole);
    fitted.rows.push_back(row);
    if (cut != long_labelled_.end()) fitted.rows.back().entity = cut->cut;
  }
  return fitted;
}

LabelPool& RecordingShares::PoolOf(const std::string& namespace_name) {
  return pools_.try_emplace(namespace_name, label_pool_).first->second;
}

void RecordingShares::CutLabels(const std::vector<const Row*>& pods) {
  if (std::ranges::equal(pods, long_labelled_, {}, &Row::entity, &CutPod::whole)) return;
  long_labelled_.clear();
  for (const Row* row : pods) {
    const Entity& whole = *row->entity;
    Labels labels = PoolOf(whole.namespace_name).Take(whole.labels, kLabelBytesPerPod);
    CutPod& entry = long_labelled_.emplace_back(CutPod{row->entity, row->entity});
    if (labels.size() == whole.labels.size()) continue;
    auto cut = std::make_shared<Entity>(whole);
    cut->labels = std::move(labels);
    entry.cut = std::move(cut);
  }
}

void RecordingShares::CutEvents(MonoTime now, std::vector<Event>& events) {
  std::erase_if(events, [&](const Event& event) {
    if (event.pod.empty()) return false;
    RateLimit& limit = event_limits_.Of({event.namespace_name, event.pod}, now);
    if (limit.Allows(kEventInterval, now)) {
      limit.Charge(kEventInterval, now);
      return false;
    }
    Announce({.namespace_name = event.namespace_name,
              .pod = event.pod,
              .labels = event.pod_labels,
              .workload = event.workload,
              .display_name = event.display_name,
              .uid = event.pod_uid,
              .namespace_uid = event.namespace_uid},
             kEvents, now);
    return true;
  });
  std::ranges::move(std::exchange(announcements_, {}), std::back_inserter(events));
  for (Event& event : events) {
    if (!ExceedsAllowance(event.pod_labels)) continue;
    const auto same = std::ranges::find_if(long_labelled_, [&](const CutPod& entry) {
      return entry.whole->pod == event.pod && entry.whole->namespace_name == event.namespace_name;
    });
    event.pod_labels = same != long_labelled_.end()
                           ? same->cut->labels
                           : PoolOf(event.namespace_name).Take(event.pod_labels, kLabelBytesPerPod);
  }
}

void RecordingShares::Announce(const Entity& pod, Loss loss, MonoTime now) {
  constexpr const char* kLost[] = {"its longest labels", "some of its containers and volumes",
                                   "some of its events"};
  if (!last_losses_.insert_or_assign({{pod.namespace_name, pod.pod}, loss}, now).second) return;
  Event& event = announcements_.emplace_back(OverShareEvent(kLost[loss]));
  event.namespace_name = pod.namespace_name;
  event.namespace_uid = pod.namespace_uid;
  event.pod = pod.pod;
  event.pod_uid = pod.uid;
  event.pod_labels = pod.labels;
  event.workload = pod.workload;
  event.display_name = pod.display_name;
}

// Each block repeats the totals, also of pods that are gone, so their labels come from the pool
// alone.
OomKills RecordingShares::Fit(OomKills totals) const {
  std::map<absl::string_view, LabelPool> pools;
  for (NamedValue& kills : totals.entries) {
    LabelPool& pool = pools.try_emplace(kills.namespace_name, label_pool_).first->second;
    kills.pod_labels = pool.Take(kills.pod_labels, 0);
  }
  return totals;
}

}  // namespace cristat::history
