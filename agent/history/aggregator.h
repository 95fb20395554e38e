#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/container/node_hash_map.h"
#include "absl/functional/function_ref.h"
#include "agent/history/group_totals.h"
#include "agent/history/label_changes.h"
#include "agent/model/moment.h"

namespace cristat::history {

// Merges consecutive moments, which may be summaries themselves, into one summary with means,
// peaks, histograms and the counters' increases. The writer makes its 5-minute summaries with it,
// and queries their steps. Rows are matched by Entity::key, so all restarts of a container make one
// row, as do the pods of one name on several nodes.
class Aggregator {
 public:
  // A row that comes back after longer counts as a new one. Kubelet waits up to five minutes before
  // it restarts a container.
  static constexpr Duration kMaxAbsence = 10min;

  Aggregator() = default;

  // The counters of what was created from `since` on rise from zero. By default that is the time of
  // the first moment.
  explicit Aggregator(WallTime since) : began_at_(since) {}

  void Add(const Moment& moment);

  // Returns the summary so far, without its rows, or nothing if no moment has been added.
  const std::optional<Moment>& span() const { return span_; }

  // Returns the number of rows held, each of which takes some KiB.
  size_t rows() const { return tracks_.size(); }

  // Returns the summary of what was added since the last call. `span` must be set. Counters are
  // followed from one summary into the next, so no increase falls between two.
  Moment Take();

  // Returns the finished rows for which `has_ended` is true, and forgets them. What they add to
  // their pods and groups is kept. This bounds the memory where many pods come and go.
  Moment TakeEnded(absl::FunctionRef<bool(const Entity&, WallTime last_seen)> has_ended);

 private:
  // One row's share of the current summary.
  struct Sums {
    SummaryStats stats;
    Figures values;   // For a mean: the sum over its seconds.
    Figures weights;  // For a mean: the seconds in which it was known.
    Sample<Processes> processes;
    Value worst_container;                  // A pod's: the highest kThrottled in it.
    std::unique_ptr<MemberTotals> members;  // A group's.
    LabelChanges labels;                    // A pod's.
    bool is_partial = false;
    AppSums app;
  };

  // The last known values of a row's counters on one node, and whose they were.
  struct Counters {
    std::shared_ptr<const Entity> entity;
    Figures values;
    bool was_left_out = false;  // For a part of the entity's life, by the query.
  };

  // What is remembered of a row from one summary to the next.
  struct Track {
    std::shared_ptr<const Entity> entity;
    absl::InlinedVector<Counters, 1> counters;
    WallTime seen_at;
    WallTime processes_time;
    std::optional<Sums> sums;
  };

  void AddGaps(const Moment& moment);
  void AddRow(const Moment& moment, const Row& row, Track& track);
  static void AddFigures(const Row& row, double offset, bool is_latest, Sums& sums);
  // `has_whole_increases` is for the server's summaries, which have followed each node's counters.
  void FollowCounters(const Row& row, bool has_whole_increases, Track& track) const;
  static Row Finish(Track& track);
  Moment Finish(std::vector<Track*> tracks);
  // Returns whether another cgroup of the pod's workload includes its figures.
  bool IsNested(const Entity& pod) const;
  void RollUp(const Row& member, absl::string_view parent_key);

  WallTime began_at_ = WallTime::max();
  std::optional<Moment> span_;
  absl::flat_hash_set<size_t> gap_hashes_;  // Of `span_`, since each moment repeats a long gap.
  bool has_workloads_ = false;
  absl::node_hash_map<std::string, Track> tracks_;
};

}  // namespace cristat::history
