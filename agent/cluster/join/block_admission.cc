#include "agent/cluster/join/block_admission.h"

#include "agent/history/group_sums.h"
#include "agent/net/errors.h"

namespace cristat::cluster {
namespace {

namespace stored = history::stored;
using query::v1::Query;

// The work on a row of a summary, for JoinBudget::Spend.
constexpr size_t kCostOfSummedRow = 10;

// No agent sends more. Merging lists of processes takes quadratic time.
constexpr int kMaxProcesses = 16;

// What the rows' memory allows for an entity's names and labels. Anything beyond is charged apart.
constexpr size_t kUsualEntityBytes = 4 << 10;

// A node's clock may be this far behind without being corrected.
constexpr Duration kMaxClockError = 3s;

WallTime MiddleOf(TimeRange span) { return span.since + (span.until - span.since) / 2; }

// Keeps what a summary says of the entity's times. A blank has a kind that no reader knows, since
// the columns go by the entities' places.
void Overwrite(const Entity* entity, stored::Entity& message) {
  if (entity == nullptr) {
    message.Clear();
    return message.set_kind(static_cast<stored::Entity::Kind>(-1));
  }
  message.clear_labels();
  message.clear_workload();
  history::Encode(*entity, message);
}

}  // namespace

// `end` is that of the block before, and becomes this one's. A stored summary is never split, so it
// may reach beyond the range.
absl::Status BlockAdmission::CheckSpan(TimeRange span, bool is_summary, WallTime& end) const {
  const WallTime before = std::exchange(end, span.until);
  const TimeRange range = rules_.selection.range;
  const Duration excess = is_summary ? kSummaryStep : 0s;
  const bool is_asked_for =
      rules_.query.topic() == Query::SAMPLE
          ? !is_summary && span.since == span.until && before == WallTime::min()
          : range.Overlaps(span.since, span.until) && span.since >= range.since - excess &&
                span.until <= range.until + excess;
  if (!is_asked_for) return absl::DataLossError("its answer has times that were not asked for");
  if ((is_summary ? MiddleOf(span) : span.since) > before) return absl::OkStatus();
  return absl::DataLossError("its answer repeats a time");
}

// The summaries of a node whose clock is wrong are out of line with the others'. Each then counts
// for the time around its middle, or they would all run together into one step.
TimeRange BlockAdmission::SpanInSteps(TimeRange span) const {
  const Duration step = std::max(rules_.query.step_seconds(), 1U) * 1s;
  const Duration unit = std::max(step, kSummaryStep);
  if (unit % step != 0s || unit % kSummaryStep != 0s) return span;
  const WallTime start = Floor(MiddleOf(span), unit);
  return span.Within({start, start + unit - 1s});
}

std::shared_ptr<const Entity> BlockAdmission::AdmitPod(const Entity& claimed, TimeRange seen,
                                                       bool is_summary) {
  const query::Selection& selection = rules_.selection;
  const bool is_present = rules_.query.topic() == Query::SAMPLE;
  Entity pod = claimed;
  pod.name = pod.pod;
  pod.display_name.clear();
  // A summary's row is of all pods of its name, and the first may be of an earlier namespace.
  const bool is_admitted =
      (!is_summary || seen.since + kMaxClockError >= selection.namespace_identity.created_at) &&
      (rules_.directory == nullptr ||
       rules_.directory->Admit(answer_.node, pod,
                               is_present ? TimeRange{rules_.now, rules_.now} : seen)) &&
      !selection.is_about_node && selection.pods.Selects(pod) &&
      selection.namespace_identity.Owns(pod.namespace_uid,
                                        is_present ? rules_.now : pod.created_at + kMaxClockError);
  const bool has_moved = rules_.query.fold() == Query::WORKLOAD && pod.workload != claimed.workload;
  if (!is_admitted || has_moved) altered_.Add(seen);
  return is_admitted ? MakeEntity(std::move(pod)) : nullptr;
}

std::vector<std::shared_ptr<const Entity>> BlockAdmission::AdmitEntities(
    const stored::Block& block, const std::vector<TimeRange>& seen) {
  std::vector<std::shared_ptr<const Entity>> entities;
  absl::flat_hash_map<std::string, Verdicts> pods;
  bool lacks_node = rules_.selection.is_about_node;
  for (int i = 0; i < block.entities_size(); ++i) {
    std::shared_ptr<const Entity>& entity = entities.emplace_back(
        seen[i].empty() ? nullptr : history::Decode(block.entities(i), answer_.node));
    if (!entity || entity->kind > Entity::Kind::kPod) continue;
    if (entity->kind == Entity::Kind::kPod) {
      Verdicts& verdicts = pods[entity->key];
      entity = AdmitPod(*entity, seen[i], block.has_summary());
      (entity ? verdicts.admitted : verdicts.refused).Add(seen[i]);
    } else if (entity->kind != Entity::Kind::kNode || !entity->namespace_name.empty() ||
               !std::exchange(lacks_node, false)) {
      entity = nullptr;
    }
    if (entity && rules_.query.fold() != Query::NO_FOLD) {
      groups_[history::SummedGroupOf(entity, rules_.query.fold())->key].Add(seen[i]);
    }
  }
  // A container or a volume has only the name of its pod, which several may have had in turn.
  for (size_t i = 0; i < entities.size(); ++i) {
    if (!entities[i] || entities[i]->kind <= Entity::Kind::kPod) continue;
    const auto pod = pods.find(entities[i]->PodKey());
    if (pod == pods.end() || pod->second.admitted.Within(seen[i]).empty() ||
        !pod->second.refused.Within(seen[i]).empty()) {
      entities[i] = nullptr;
    }
  }
  return entities;
}

// Adds the block with only those entities to `blocks`, if it has any.
void BlockAdmission::Keep(const std::vector<std::shared_ptr<const Entity>>& entities,
                          TimeRange span, stored::Block& block, std::vector<HeldBlock>& blocks) {
  const size_t rows = entities.size() - std::ranges::count(entities, nullptr);
  if (rows == 0) return;
  size_t excess = 0;
  for (int i = 0; i < block.entities_size(); ++i) {
    Overwrite(entities[i].get(), *block.mutable_entities(i));
    const stored::Entity& entity = block.entities(i);
    const size_t bytes = entity.ByteSizeLong() + entity.labels_size() * sizeof(Labels::value_type);
    excess += bytes - std::min(bytes, kUsualEntityBytes);
  }
  for (stored::ProcessList& list : *block.mutable_process_lists()) {
    while (list.processes_size() > kMaxProcesses) list.mutable_processes()->RemoveLast();
  }
  block.clear_events();
  block.clear_carryover();
  block.clear_is_standalone();
  const HeldBlock& held = blocks.emplace_back(HeldBlock::Of(block, span, rows));
  budget_.Hold(2 * sizeof(HeldBlock) + held.packed.size() + excess);
}

absl::Status BlockAdmission::AddRows(stored::Block& block) {
  const size_t cost = block.has_summary() ? kCostOfSummedRow : block.times_size();
  if (!budget_.Spend(cost * block.entities_size())) return absl::OkStatus();
  const absl::StatusOr<history::BlockTimes> times = history::TimesOf(block);
  if (!times.ok()) return net::Annotate("its answer is damaged", times.status());
  absl::Status status = CheckSpan(times->span, block.has_summary(), rows_end_);
  if (!status.ok()) return status;
  const TimeRange span = block.has_summary() ? SpanInSteps(times->span) : times->span;
  if (span != times->span) altered_.Add(times->span);
  Keep(AdmitEntities(block, times->entities), span, block, answer_.blocks);
  return absl::OkStatus();
}

absl::Status BlockAdmission::AddSums(stored::Block& block) {
  // A sum takes less work than a row, and GroupPeaks has a limit of its own.
  const size_t cells = static_cast<size_t>(block.entities_size()) * block.times_size();
  if (rules_.query.topic() != Query::HISTORY || block.has_summary() || !budget_.Spend(cells / 32)) {
    return absl::OkStatus();
  }
  const absl::StatusOr<history::BlockTimes> times = history::TimesOf(block);
  if (!times.ok()) return net::Annotate("its answer is damaged", times.status());
  if (absl::Status status = CheckSpan(times->span, false, sums_end_); !status.ok()) return status;
  std::vector<std::shared_ptr<const Entity>> entities;
  for (int i = 0; i < block.entities_size(); ++i) {
    auto& entity = entities.emplace_back(history::Decode(block.entities(i), answer_.node));
    const auto group = entity ? groups_.find(entity->key) : groups_.end();
    if (group == groups_.end() || group->second.Within(times->entities[i]).empty()) entity.reset();
  }
  Keep(entities, times->span, block, answer_.sums);
  answer_.sum_cells += cells;
  return absl::OkStatus();
}

}  // namespace cristat::cluster
