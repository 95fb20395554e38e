#pragma once

#include "absl/container/flat_hash_map.h"
#include "agent/cluster/join/admission.h"

namespace cristat::cluster {

// AdmitAnswer's check of the blocks of one answer. It blanks the entities that may not be shown,
// corrects the others, and adds the blocks to the answer. An error is DataLoss.
class BlockAdmission {
 public:
  // All three must outlive the object.
  BlockAdmission(const AdmissionRules& rules, JoinBudget& budget, AdmittedAnswer& answer)
      : rules_(rules), budget_(budget), answer_(answer) {}

  absl::Status AddRows(history::stored::Block& block);
  absl::Status AddSums(history::stored::Block& block);

  // Returns the seconds in which a pod was left out or put into another group. The node's sums for
  // those are of no use.
  const Spans& altered() const { return altered_; }

 private:
  // When the pods of one name were admitted, and when not.
  struct Verdicts {
    Spans admitted;
    Spans refused;
  };

  absl::Status CheckSpan(TimeRange span, bool is_summary, WallTime& end) const;
  TimeRange SpanInSteps(TimeRange span) const;

  // Each returns null for an entity that is refused.
  std::shared_ptr<const Entity> AdmitPod(const Entity& claimed, TimeRange seen, bool is_summary);
  std::vector<std::shared_ptr<const Entity>> AdmitEntities(const history::stored::Block& block,
                                                           const std::vector<TimeRange>& seen);

  void Keep(const std::vector<std::shared_ptr<const Entity>>& entities, TimeRange span,
            history::stored::Block& block, std::vector<HeldBlock>& blocks);

  const AdmissionRules& rules_;
  JoinBudget& budget_;
  AdmittedAnswer& answer_;
  WallTime rows_end_ = WallTime::min();
  WallTime sums_end_ = WallTime::min();
  absl::flat_hash_map<std::string, Spans> groups_;  // By key: when the node had a member.
  Spans altered_;
};

}  // namespace cristat::cluster
