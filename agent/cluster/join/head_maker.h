#pragma once

#include <map>
#include <set>
#include <string>

#include "agent/cluster/cluster.h"
#include "agent/cluster/join/node_answer.h"
#include "agent/cluster/ledger/ledger_snapshot.h"

namespace cristat::cluster {

// Works out what a reply says of itself: its extent, its gaps and the nodes that did not answer. A
// confined user learns of no node here that none of the namespace's pods ran on. The join's thread
// uses it.
class HeadMaker {
 public:
  // All three must outlive the object. `now` is when the nodes were asked.
  HeadMaker(const QueryRequest& request, const Cluster& cluster, const LedgerSnapshot& ledger,
            WallTime now)
      : request_(request), cluster_(cluster), ledger_(ledger), now_(now) {}

  void NoteExtent(const Extent& of_node);
  void NoteArchiveShortfall(std::string why) { archive_shortfall_ = std::move(why); }

  // `recording_fault` is that of an agent that has answered.
  void NoteOutcome(const NodeAnswer& answer, const std::string& recording_fault);

  void NoteKnown(const std::string& node, const Spans& seconds) {
    outcomes_[node].known.Add(seconds);
  }

  // Some rows are of time in this range that was not asked for, and that other nodes have left out.
  void NoteReach(TimeRange range) { reach_ = reach_.Hull(range); }

  // The reply has something of this node.
  void NoteShown(const std::string& node) { shown_.insert(node); }

  const NodeOutcomes& outcomes() const { return outcomes_; }

  // Returns the last second that all nodes in good health have written.
  WallTime newest() const { return newest_.value_or(now_ - kMaxWriteDelay); }

  // Fails with Unavailable if there is nothing to tell but why a node gave no answer.
  absl::StatusOr<query::ReplyHead> Make(std::optional<WallTime> archived_since);

 private:
  std::optional<Extent> MakeExtent(WallTime archived_since) const;
  Coverage MakeCoverage(const std::optional<Extent>& extent) const;
  bool HasHostedNamespace(const std::string& node) const;
  bool WasEverThere(const std::string& node) const;

  const QueryRequest& request_;
  const Cluster& cluster_;
  const LedgerSnapshot& ledger_;
  const WallTime now_;

  TimeRange reach_ = request_.range();
  NodeOutcomes outcomes_;
  std::map<std::string, query::MissingNode> missing_;
  std::set<std::string> shown_;
  bool names_no_node_ = false;  // The API server has no Node of the request's name.
  bool has_answer_ = false;

  // Each is the earliest of any node.
  WallTime recorded_since_ = WallTime::max();
  WallTime figures_since_ = WallTime::max();
  std::optional<WallTime> newest_;

  std::string archive_shortfall_;
};

}  // namespace cristat::cluster
