#pragma once

#include "absl/status/statusor.h"
#include "agent/model/frame_source.h"
#include "agent/model/moment_maker.h"

namespace cristat {

// Gives the present to the live view, of one node or of a cluster.
class MomentSource {
 public:
  struct Present {
    Moment moment;  // The caller sets its time.
    bool is_stalled = false;
  };

  virtual ~MomentSource() = default;

  // It may block for a few seconds.
  virtual absl::StatusOr<Present> FetchPresent() = 0;
};

// Makes the moments of one node from its frames.
class NodeMoments final : public MomentSource {
 public:
  explicit NodeMoments(FrameSource& frames) : frames_(frames) {}

  absl::StatusOr<Present> FetchPresent() override {
    const absl::StatusOr<Snapshot> snapshot = frames_.Fetch();
    if (!snapshot.ok()) return snapshot.status();
    return Present{maker_.Make(snapshot->frame, kEpoch), snapshot->agent.is_stalled};
  }

 private:
  FrameSource& frames_;
  MomentMaker maker_;
};

}  // namespace cristat
