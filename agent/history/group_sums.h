#pragma once

#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "agent/model/moment.h"
#include "proto/query.pb.h"

// A group's peak is the highest of its sums in one second, over all nodes, and no summary of its
// members tells that. So with a fold each agent also sends its own part of those sums.
namespace cristat::history {

// Returns whether the row is that of a pod which has ended, and only stays a few seconds for its
// OOM kills. It uses nothing then, so what it lacks is not unknown.
bool HasOnlyKills(const Row& row);

// Returns what a pod's or a node's figures are added to for the fold. The total follows from the
// namespaces, or from the nodes themselves.
std::shared_ptr<const Entity> SummedGroupOf(const std::shared_ptr<const Entity>& member,
                                            query::v1::Query::Fold fold);

// Adds up, for one second, the figures whose peaks `history` shows.
class GroupSums {
 public:
  // A figure that one part lacks is unknown for the group.
  void Add(const std::shared_ptr<const Entity>& group, const Figures& part);

  // Returns a row for each group, and begins the next second.
  std::vector<Row> Take();

 private:
  std::vector<Row> rows_;
  absl::flat_hash_map<absl::string_view, size_t> places_;  // In `rows_`, by key.
};

}  // namespace cristat::history
