#include "agent/history/label_changes.h"

#include <algorithm>
#include <iterator>

#include "absl/container/flat_hash_set.h"

namespace cristat::history {
namespace {

constexpr size_t kMaxChangedKeys = 8;

}  // namespace

bool IsRelabelled(const Entity& before, const Entity& after) {
  const bool was_told = !before.qos_class.empty() || !before.namespace_uid.empty();
  return &before != &after && was_told &&
         (before.labels != after.labels || before.workload != after.workload);
}

void LabelChanges::Add(const std::shared_ptr<const Entity>& pod, uint32_t seconds) {
  if (latest_.pod && IsRelabelled(*latest_.pod, *pod)) {
    NoteChanges(*latest_.pod, *pod);
    if (latest_.seconds > longest_.seconds) longest_ = latest_;
    latest_.seconds = 0;
  }
  latest_.pod = pod;
  latest_.seconds += seconds;
}

void LabelChanges::NoteChanges(const Entity& before, const Entity& after) {
  Labels different;
  std::set_symmetric_difference(before.labels.begin(), before.labels.end(), after.labels.begin(),
                                after.labels.end(), std::back_inserter(different));
  const auto note = [this](const std::string& key) {
    if (std::ranges::count(changed_, key) == 0) changed_.push_back(key);
    if (changed_.size() > kMaxChangedKeys) changed_ = {""};
  };
  if (before.workload != after.workload) note("");
  for (const auto& [key, value] : different) note(key);
}

void LabelChanges::ApplyTo(Row& row, SummaryStats& stats) const {
  stats.changed_labels = changed_;
  // A row is about the last pod of its name, which must not get what an earlier one had.
  if (longest_.seconds <= latest_.seconds || longest_.pod->uid != row.entity->uid) return;
  const auto pod = std::make_shared<Entity>(*row.entity);
  pod->labels = longest_.pod->labels;
  pod->workload = longest_.pod->workload;
  row.entity = pod;
}

void SelectionChanges::Mark(const Moment& whole, Moment& selected) {
  absl::flat_hash_set<absl::string_view> pods;
  for (const Row& row : selected.rows) {
    const auto pod = left_out_.find(row.entity->key);
    if (pod != left_out_.end() && pod->second->created_at == row.entity->created_at) {
      pods.insert(row.entity->key);
    }
  }
  for (Row& row : selected.rows) row.is_newly_selected |= pods.contains(row.entity->PodKey());
  left_out_.clear();
  for (const Row& row : whole.rows) {
    if (row.entity->kind == Entity::Kind::kPod && !filter_.Selects(*row.entity)) {
      left_out_.emplace(row.entity->key, row.entity);
    }
  }
}

}  // namespace cristat::history
