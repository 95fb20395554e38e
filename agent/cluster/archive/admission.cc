#include "agent/cluster/archive/admission.h"

#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "agent/history/answers/history_answer.h"
#include "agent/history/blocks/block_builder.h"
#include "agent/history/blocks/block_moments.h"
#include "agent/history/wire/span_messages.h"

namespace cristat::cluster::archive {
namespace {

// Builds a part's blocks anew, so that nothing is stored that the server has not read.
class PartBuilder {
 public:
  PartBuilder(Part& part, Spans recorded, const Directory& directory)
      : part_(part), recorded_(std::move(recorded)), directory_(directory) {}

  absl::Status Add(const history::stored::Block& block) {
    if (block.has_summary() != (part_.kind == kSummaries) ||
        std::cmp_greater(block.entities_size(), query::kMaxRows)) {
      return absl::DataLossError("it has a block of the wrong kind, or over 5,000 rows");
    }
    history::BlockBuilder builder;
    Spans seen;
    pods_.clear();
    const absl::Status status = history::VisitMoments(block, {part_.span}, [&](const Moment& next) {
      if (next.time <= end_ || next.end - next.time >= kSummaryStep) return true;
      end_ = next.end;
      seen.Add({next.time, next.end});
      builder.Add(Admit(next));
      return true;
    });
    if (!status.ok() || seen.empty()) return status;
    const history::PackedBlock packed = history::Pack(builder.Take());
    const TimeRange span{packed.header.first_time, packed.header.last_time};
    Spans gaps(span);
    gaps.Remove(block.has_summary() ? recorded_ : seen);
    part_.blocks.push_back({0, packed.header.size, packed.header.checksum, span, std::move(gaps)});
    part_.bytes += packed.Bytes();
    part_.namespaces.assign(namespaces_.begin(), namespaces_.end());
    return absl::OkStatus();
  }

 private:
  Moment Admit(const Moment& moment) {
    Moment kept{moment.time, moment.end, moment.seconds, moment.is_summary};
    absl::flat_hash_set<absl::string_view> keys;
    for (const Row& row : moment.rows) {
      if (row.entity->kind == Entity::Kind::kNode) kept.rows.push_back(row);
      if (row.entity->kind != Entity::Kind::kPod || moment.is_standalone) continue;
      const auto [pod, is_new] = pods_.try_emplace(row.entity.get());
      if (is_new) pod->second = AdmitPod(row, moment.time);
      if (!pod->second) continue;
      keys.insert(row.entity->key);
      kept.rows.emplace_back(row).entity = pod->second;
    }
    for (const Row& row : moment.rows) {
      if (row.entity->kind > Entity::Kind::kPod && keys.contains(row.entity->PodKey())) {
        kept.rows.push_back(row);
      }
    }
    return kept;
  }

  std::shared_ptr<const Entity> AdmitPod(const Row& row, WallTime time) {
    Entity pod = *row.entity;
    const TimeRange seen =
        row.stats ? TimeRange{row.stats->first_seen, row.stats->last_seen} : TimeRange{time, time};
    if (!directory_.Admit(part_.node, pod, seen)) return nullptr;
    namespaces_.insert(NamespaceHash(pod.namespace_name));
    return MakeEntity(std::move(pod));
  }

  Part& part_;
  const Spans recorded_;
  const Directory& directory_;
  WallTime end_;
  std::set<uint32_t> namespaces_;
  // The current block's pods, each with its admitted form or null.
  absl::flat_hash_map<const Entity*, std::shared_ptr<const Entity>> pods_;
};

}  // namespace

absl::StatusOr<Admitted> AdmitAnswer(Part part, absl::string_view packed,
                                     const Directory& directory) {
  const absl::StatusOr<query::v1::Answer> answer = query::Unpack(packed);
  if (!answer.ok()) return answer.status();
  const Spans recorded = query::DecodeSpans(answer->recorded_spans());
  PartBuilder builder(part, recorded, directory);
  for (const history::stored::Block& block : answer->blocks()) {
    if (absl::Status status = builder.Add(block); !status.ok()) return status;
  }
  std::set<WallTime> warnings;
  for (const history::stored::Event& event : answer->events()) {
    const WallTime time = FromUnixSeconds(event.time());
    if (part.span.Overlaps(time, time)) warnings.insert(time);
  }
  // The agent was down since then, so that time needs no more queries.
  if (!recorded.empty() && recorded.ranges().back().until < part.span.since) {
    part.span.since = recorded.ranges().back().until + 1s;
  }
  return Admitted{std::move(part), {warnings.begin(), warnings.end()}};
}

}  // namespace cristat::cluster::archive
