#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/functional/function_ref.h"
#include "agent/history/group_totals.h"
#include "agent/model/moment.h"

namespace cristat {

// Sums up moments, which may be summaries themselves. Rows are matched by name, so all attempts of
// a container make one row.
class Aggregator {
 public:
  // A row that comes back after longer counts as a new one. Kubelet waits up to five minutes before
  // it restarts a container.
  static constexpr Duration kMaxAbsence = 10min;

  void Add(const Moment& moment);

  // Returns the summary so far, without its rows, or nothing if no moment has been added.
  const std::optional<Moment>& span() const { return span_; }

  // Returns how many rows it follows, each of which takes some KiB.
  size_t rows() const { return tracks_.size(); }

  // Returns the summary of what was added since the last call, which must be something. Counters
  // are followed from one summary into the next, so no rise falls between two.
  Moment Take();

  // Returns the rows that will get nothing more, and forgets them. Their pods and groups keep what
  // they have added to those. This bounds the memory where many pods come and go.
  Moment TakeEnded(absl::FunctionRef<bool(const Entity&, WallTime last_seen)> has_ended);

 private:
  // This holds what one row has added to the summary so far.
  struct Sums {
    SummaryStats stats;
    Figures values;   // A mean has the sum over its seconds here.
    Figures weights;  // These count the seconds in which each mean was known.
    Sample<Processes> processes;
    Value worst_container;                           // A pod's: the highest kThrottled in it.
    std::unique_ptr<history::MemberTotals> members;  // A group's.
  };

  struct Track {
    std::shared_ptr<const Entity> entity;
    Figures counters;  // These are the last that were known.
    WallTime seen_at;
    WallTime processes_time;
    std::optional<Sums> sums;
  };

  void AddRow(const Moment& moment, const Row& row, Track& track);
  void AddCounter(Figure figure, const Row& row, bool is_successor, Track& track) const;
  static Row Finish(Track& track);
  Moment Finish(std::vector<Track*> tracks);
  bool IsNested(const Entity& pod) const;
  void RollUp(const Row& member, absl::string_view parent_key);

  std::optional<WallTime> began_at_;
  std::optional<Moment> span_;
  bool has_workloads_ = false;
  absl::node_hash_map<std::string, Track> tracks_;
};

}  // namespace cristat
