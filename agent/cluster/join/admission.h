#pragma once

#include <string>
#include <vector>

#include "agent/cluster/identity/directory.h"
#include "agent/cluster/join/held_block.h"
#include "agent/cluster/join/join_budget.h"
#include "agent/history/answers/selection.h"

// A node may have been broken into, so nothing of its answer is joined before it has passed here.
namespace cristat::cluster {

// Events and profiles stay serialized, which takes a tenth of the memory.
struct HeldEvent {
  static HeldEvent Of(const Event& event);
  size_t bytes() const { return 2 * sizeof(HeldEvent) + message.size(); }

  WallTime time;
  std::string node;
  std::string message;
  size_t order = 0;  // Among the events of one node and second.
};

struct HeldProfile {
  static HeldProfile Of(const ProfileKey& key, const Profile& profile);
  size_t bytes() const { return 2 * sizeof(HeldProfile) + message.size(); }

  ProfileKey key;
  WallTime began_at;
  WallTime newest_created_at;
  std::string message;
};

// The part of one node's answer that was asked for, and that the API server does not contradict.
struct AdmittedAnswer {
  bool HasAny() const { return !blocks.empty() || !events.empty() || !profiles.empty(); }

  std::string node;
  Spans recorded;
  std::string recording_fault;
  std::vector<HeldBlock> blocks;  // In order of time, as are the sums.
  std::vector<HeldBlock> sums;
  size_t sum_cells = 0;  // The sums' rows times their seconds.
  Spans summed;          // The seconds whose sums are those of the rows in `blocks`.
  std::vector<HeldEvent> events;
  std::vector<HeldProfile> profiles;
};

// What the answers to one query are checked against. All of it must outlive the call.
struct AdmissionRules {
  const query::v1::Query& query;
  const query::Selection& selection;
  const Directory* directory;  // Null for the archive, whose pods were admitted when written.
  WallTime now;
};

// Unpacks the answer piece by piece, and charges the budget for what it keeps. DataLoss is the
// node's fault, and any other error the budget's.
absl::StatusOr<AdmittedAnswer> AdmitAnswer(const AdmissionRules& rules, const std::string& node,
                                           absl::string_view packed, JoinBudget& budget);

// Returns whether a profile is of the namespace and the workload that are selected. A profile does
// not say which pods it is of.
bool IsOfSelectedWorkload(const query::Selection& selection, const ProfileKey& key);

}  // namespace cristat::cluster
