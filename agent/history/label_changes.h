#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "agent/model/moment.h"
#include "agent/model/pod_filter.h"

namespace cristat::history {

// Returns whether a pod's labels or workload have changed. The API server's first word on a pod is
// no change, since it only corrects what the node had guessed.
bool IsRelabelled(const Entity& before, const Entity& after);

// Follows one pod's labels and workload through a summary, for the Aggregator.
class LabelChanges {
 public:
  void Add(const std::shared_ptr<const Entity>& pod, uint32_t seconds);

  // Gives the row's pod what it had longest, and notes in `stats` what has changed.
  void ApplyTo(Row& row, SummaryStats& stats) const;

 private:
  struct Held {
    std::shared_ptr<const Entity> pod;
    uint32_t seconds = 0;
  };

  void NoteChanges(const Entity& before, const Entity& after);

  Held latest_;
  Held longest_;  // Of those before `latest_`.
  std::vector<std::string> changed_;
};

// Finds the running pods that come to match a filter, as when a standby is made the primary. Only
// whoever applies the filter can tell those from new pods, and from those that were not recorded.
class SelectionChanges {
 public:
  explicit SelectionChanges(const PodFilter& filter) : filter_(filter) {}

  // Sets Row::is_newly_selected in `selected`, which is what the filter has left of `whole`. Call
  // it for each moment in turn.
  void Mark(const Moment& whole, Moment& selected);

 private:
  const PodFilter& filter_;
  // The pods that the last moment had and the filter left out, by their keys.
  absl::flat_hash_map<absl::string_view, std::shared_ptr<const Entity>> left_out_;
};

}  // namespace cristat::history
