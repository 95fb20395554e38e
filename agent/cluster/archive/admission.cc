#include "agent/cluster/archive/admission.h"

#include <set>

#include "absl/container/flat_hash_set.h"
#include "agent/history/answers/history_answer.h"
#include "agent/history/blocks/block_builder.h"
#include "agent/history/blocks/block_moments.h"

namespace cristat::cluster::archive {
namespace {

// Four times the limit for a packed answer.
constexpr size_t kMaxUnpackedPartBytes = 16 << 20;

// Builds a part's blocks anew, so that nothing is stored that the server has not read.
class PartBuilder {
 public:
  PartBuilder(Part& part, const Directory& directory) : part_(part), directory_(directory) {}

  absl::Status Add(history::stored::Block& block) {
    if (block.has_summary() != (part_.kind == kSummaries) ||
        std::cmp_greater(block.entities_size(), query::kMaxRows)) {
      return absl::DataLossError("it has a block of the wrong kind, or over 5,000 rows");
    }
    const absl::StatusOr<history::BlockTimes> times = history::TimesOf(block);
    if (!times.ok()) return times.status();
    const TimeRange span = times->span;
    if (span.until - span.since >= kSummaryStep || !part_.span.Overlaps(span.since, span.until) ||
        span.since <= std::exchange(end_, span.until)) {
      return absl::DataLossError("its answer has times that were not asked for");
    }
    const absl::flat_hash_set<std::string> refused = AdmitPods(times->entities, block);
    history::BlockBuilder builder;
    Spans gaps(span);
    absl::Status status = history::VisitMoments(block, {}, [&](const Moment& moment) {
      gaps.Remove(moment.Recorded());
      builder.Add(Without(refused, moment));
      return true;
    });
    if (!status.ok()) return status;
    const history::PackedBlock packed = history::Pack(builder.Take());
    part_.blocks.push_back({0, packed.header.size, packed.header.checksum, span, std::move(gaps)});
    part_.bytes += packed.Bytes();
    part_.namespaces.assign(namespaces_.begin(), namespaces_.end());
    return absl::OkStatus();
  }

 private:
  // Corrects the block's pods, and returns the keys of those that are refused.
  absl::flat_hash_set<std::string> AdmitPods(const std::vector<TimeRange>& seen,
                                             history::stored::Block& block) {
    absl::flat_hash_set<std::string> refused;
    for (int i = 0; i < block.entities_size(); ++i) {
      history::stored::Entity& message = *block.mutable_entities(i);
      if (message.kind() != history::stored::Entity::POD || seen[i].empty()) continue;
      Entity pod = *history::Decode(message);
      if (block.is_standalone() || !directory_.Admit(part_.node, pod, seen[i])) {
        refused.insert(pod.key);
        continue;
      }
      namespaces_.insert(NamespaceHash(pod.namespace_name));
      message.clear_labels();
      message.clear_workload();
      history::Encode(pod, message);
    }
    return refused;
  }

  static Moment Without(const absl::flat_hash_set<std::string>& refused, Moment moment) {
    absl::flat_hash_set<std::string> pods;
    for (const Row& row : moment.rows) {
      if (row.entity->kind == Entity::Kind::kPod && !refused.contains(row.entity->key)) {
        pods.insert(row.entity->key);
      }
    }
    std::erase_if(moment.rows, [&](const Row& row) {
      return row.entity->kind != Entity::Kind::kNode && !pods.contains(row.entity->PodKey());
    });
    return moment;
  }

  Part& part_;
  const Directory& directory_;
  WallTime end_;
  std::set<uint32_t> namespaces_;
};

}  // namespace

absl::StatusOr<Admitted> AdmitPart(Part part, absl::string_view packed,
                                   const Directory& directory) {
  PartBuilder builder(part, directory);
  std::set<WallTime> warnings;
  WallTime since = part.span.since;
  query::Unpacker unpacker(packed, kMaxUnpackedPartBytes);
  for (query::v1::Answer piece;;) {
    const absl::StatusOr<bool> has_piece = unpacker.Next(piece);
    if (!has_piece.ok()) return has_piece.status();
    if (!*has_piece) break;
    for (history::stored::Block& block : *piece.mutable_blocks()) {
      if (absl::Status status = builder.Add(block); !status.ok()) return status;
    }
    for (const history::stored::Event& event : piece.events()) {
      const WallTime time = FromUnixSeconds(event.time());
      if (part.span.Overlaps(time, time)) warnings.insert(time);
    }
    // The agent was down since then, so that time needs no more queries.
    if (!piece.recorded_spans().empty()) {
      since = std::min(since, FromUnixSeconds(*piece.recorded_spans().rbegin()) + 1s);
    }
  }
  part.span.since = since;
  return Admitted{std::move(part), {warnings.begin(), warnings.end()}};
}

}  // namespace cristat::cluster::archive
