#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "agent/model/moment_maker.h"
#include "agent/record/block.h"
#include "agent/record/block_builder.h"
#include "agent/record/endings.h"
#include "agent/record/episodes.h"

namespace cristat::record {

// Turns each second's frame into events and blocks. It has no thread, clock or file of its own.
class Recorder {
 public:
  // Without `store`, it only finds events.
  Recorder(UnixNanos started_at, std::function<void(PackedBlock)> store)
      : store_(std::move(store)), endings_(started_at) {}

  void Inherit(std::shared_ptr<const Carryover> carryover) { endings_.Inherit(std::move(carryover)); }

  // Call it a whole number of seconds apart, by the monotonic clock. It returns the new events.
  std::vector<Event> Add(const Frame& frame, Instant now);

  // Stores the seconds that still wait for their block to fill.
  void Flush();

 private:
  UnixNanos Stamp(Instant now, std::vector<Event>& events);
  Carryover MakeCarryover() const;

  const std::function<void(PackedBlock)> store_;
  MomentMaker moments_;
  Endings endings_;
  Episodes episodes_;
  BlockBuilder builder_;
  std::optional<Instant> last_;  // Its wall time is the whole second that the last frame was given.
  UnixNanos block_began_ = 0;
  Frame frame_;  // This is the last that went into the block.
};

}  // namespace cristat::record
