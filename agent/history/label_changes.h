#pragma once

#include <memory>
#include <string>
#include <vector>

#include "agent/model/moment.h"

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

}  // namespace cristat::history
