#pragma once

#include <map>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "agent/cluster/join/admission.h"
#include "agent/history/group_sums.h"
#include "agent/history/group_totals.h"

namespace cristat::cluster {

// Finds the groups' peaks, step by step, by adding up the sums that the nodes have sent for each
// second. See history/group_sums.h. At a step of one second they send none, and their rows serve
// for a step that one node's summary has made longer. The join's thread uses it.
class GroupPeaks {
 public:
  // The query and the answers must outlive the object.
  GroupPeaks(const query::v1::Query& query, const std::vector<AdmittedAnswer>& answers);

  // Takes one answer's part of the current step.
  void Note(const AdmittedAnswer& answer, const Moment& part);

  // Ends the step. Returns only the groups of which every member's every second is in the sums.
  history::GroupStats Take(TimeRange step);

  // Returns whether Take unpacks a block of each node's rows.
  bool reads_rows() const { return reads_rows_; }

 private:
  struct Source {
    Spans summed;
    BlockCursor cursor;
  };

  void Add(const Moment& second, history::GroupSums& sums);

  const query::v1::Query& query_;
  const std::shared_ptr<const Entity> total_;
  const bool reads_rows_;
  std::map<const AdmittedAnswer*, Source> sources_;
  absl::flat_hash_set<std::string> incomplete_;  // The keys of groups, in the current step.
  // Of the pods in the current step, with `reads_rows_`.
  absl::flat_hash_map<std::shared_ptr<const Entity>, std::shared_ptr<const Entity>> groups_;
};

}  // namespace cristat::cluster
