#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "agent/history/blocks/block.h"
#include "agent/history/blocks/block_builder.h"
#include "agent/history/disk/space_budget.h"
#include "agent/history/events/episode_detector.h"
#include "agent/history/events/exit_detector.h"
#include "agent/history/shares.h"
#include "agent/model/moment_maker.h"

namespace cristat::history {

// Turns each second's frame into a moment and events, and packs those into blocks for `store`. The
// agent's recording thread calls it. Has no thread, clock or file of its own.
class Recorder {
 public:
  // With an empty `store`, only events are found.
  Recorder(Instant started_at, std::function<void(PackedBlock)> store, SizeLimits limits = {})
      : store_(std::move(store)),
        awaits_carryover_until_(started_at.mono + std::chrono::seconds(store_ ? 10 : 0)),
        exit_detector_(started_at.wall),
        episode_detector_(started_at.mono),
        shares_(limits.max_bytes) {}

  // Takes over the previous agent's state, which may be null. Only that tells which kills and exits
  // are new, so their events wait up to 10 s for this call.
  void Inherit(std::shared_ptr<const Carryover> carryover) {
    awaits_carryover_until_ = {};
    exit_detector_.Inherit(std::move(carryover));
  }

  // Whether an exit waits a few seconds for the cluster's server to tell its cause.
  void AwaitCauses(bool awaits) { exit_detector_.AwaitCauses(awaits); }
  bool awaits_cause() const { return exit_detector_.awaits_cause(); }

  // Call a whole number of seconds apart, by the monotonic clock. Records `events` along with those
  // found in the frame, and returns them all.
  std::vector<Event> Add(const Frame& frame, Instant now, std::vector<Event> events = {});

  // Stores the seconds that still wait for their block to fill.
  void Flush();

 private:
  WallTime Stamp(Instant now, std::vector<Event>& events);
  Carryover MakeCarryover() const;

  const std::function<void(PackedBlock)> store_;
  MonoTime awaits_carryover_until_;
  MomentMaker moments_;
  ExitDetector exit_detector_;
  EpisodeDetector episode_detector_;
  RecordingShares shares_;
  BlockBuilder builder_;
  std::optional<Instant> last_;  // Of the last frame, with `wall` rounded to its second.
  WallTime block_began_;
  Frame frame_;  // The last frame in the block.
  // Ranking a pod's labels can be costly, so `fitted_oom_kills_` is made only when the totals
  // change.
  NodeSample<OomKills> oom_kills_;
  OomKills fitted_oom_kills_;
};

}  // namespace cristat::history
