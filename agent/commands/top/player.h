#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "agent/commands/top/timeline.h"
#include "agent/history/recording.h"
#include "agent/model/moment_source.h"

namespace cristat::top {

// Returns the recorded moment at `time`, or else the nearest in that direction. If there is none,
// the error is NotFound and says what the recording holds.
absl::StatusOr<Moment> FindMoment(Recording& recording, WallTime time, bool forward);

// Decides which moment the live view shows: the present, or one from the recording. Screen passes
// the user's keys on to it. Calls block on the agent, the disk or the cluster.
class Player {
 public:
  // One of the two may be null. Both must outlive the object. `now` reads the clock that they go
  // by.
  Player(MomentSource* live, Recording* recording, std::function<WallTime()> now = WallNow)
      : live_(live), recording_(recording), now_(std::move(now)) {}

  // Call once a second. After an error the last moment stays, and `notice` has the error.
  void Tick();

  // The user's commands. A failure shows in `notice`.
  void TogglePause();
  void Step(Duration by);
  void Seek(WallTime time, bool forward = true);
  void SeekEvent(bool forward, absl::FunctionRef<bool(const Event&)> is_wanted);
  void ReturnToNow();

  // Turn on while the detail view is open: loads the timeline's whole span, and its events.
  void KeepDetails(bool keeps);

  WallTime Now() const { return now_(); }
  bool is_live() const { return is_live_; }
  bool is_paused() const { return is_paused_; }
  const Moment& moment() const { return moment_; }
  const Timeline& timeline() const { return timeline_; }
  const std::vector<Event>& events() const { return events_; }  // Within the timeline's span.

  // A message for the title line, in printable ASCII, or "".
  const std::string& notice() const { return notice_; }
  void Notify(absl::string_view notice);

 private:
  bool HasRecording();
  void FetchLive();
  void Show(Moment moment);
  bool LoadPast();
  void LoadEvents();

  MomentSource* const live_;
  Recording* const recording_;
  const std::function<WallTime()> now_;
  bool is_live_ = live_ != nullptr;
  bool is_paused_ = false;
  bool keeps_details_ = false;
  bool has_just_read_ = false;
  Moment moment_;
  MonoTime fetched_at_;
  MonoTime events_read_at_;
  Duration span_ = 1min;
  Timeline timeline_;
  std::vector<Event> events_;
  std::string notice_;
};

}  // namespace cristat::top
