#include "agent/commands/top/player.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/base/text.h"
#include "agent/base/time/times.h"

namespace cristat::top {

absl::StatusOr<Moment> FindMoment(Recording& recording, WallTime time, bool forward) {
  std::optional<Moment> found;
  const auto read = [&](TimeRange range) {
    return recording.ReadMoments(range, /*prefers_summaries=*/false, [&](const Moment& moment) {
      found = moment;
      return !forward;
    });
  };
  absl::Status status = read({time, time});
  if (found) return *std::move(found);
  const absl::StatusOr<Extent> extent = recording.FindExtent();
  if (!extent.ok()) return extent.status();
  // The search widens step by step, so that a near moment is found quickly.
  for (Duration reach = 10s; status.ok() && !found; reach *= 4) {
    const TimeRange range = forward ? TimeRange{time, time + reach} : TimeRange{time - reach, time};
    status = read(range);
    if (forward ? range.until >= extent->all.until : range.since <= extent->all.since) break;
  }
  if (!status.ok()) return status;
  if (found) return *std::move(found);
  return absl::NotFoundError(
      absl::StrCat("nothing was recorded at ", TimeText(time), "; ", Describe(*extent)));
}

void Player::Notify(absl::string_view notice) { notice_ = PrintableAscii(notice); }

bool Player::HasRecording() {
  if (recording_ == nullptr) Notify("there is no recording; start the agent with --record-dir");
  return recording_ != nullptr;
}

void Player::Tick() {
  if (is_paused_) return;
  if (is_live_) return FetchLive();
  absl::StatusOr<Moment> next = FindMoment(*recording_, moment_.end + 1s, /*forward=*/true);
  if (next.ok()) {
    notice_.clear();
    Show(*std::move(next));
  } else if (live_ != nullptr) {
    ReturnToNow();
  } else {
    is_paused_ = true;
    Notify("this is the end of the recording");
  }
}

void Player::FetchLive() {
  absl::StatusOr<Snapshot> present = live_->FetchPresent();
  if (!present.ok()) {
    return Notify(absl::StrFormat("no answer for %.0f s: %s", InSeconds(MonoNow() - fetched_at_),
                                  present.status().message()));
  }
  fetched_at_ = MonoNow();
  Notify(present->agent.is_stalled ? "sampling has stalled, so these figures are old" : "");
  WallTime time = Floor(Now(), 1s);
  // Two fetches may fall into one second of the clock.
  if (time == moment_.end) time += 1s;
  if (time == moment_.end - 1s) return;
  present->moment.time = present->moment.end = present->agent.is_stalled ? moment_.time : time;
  if (present->agent.is_stalled) {
    moment_ = std::move(present->moment);
  } else {
    Show(std::move(present->moment));
  }
}

void Player::Show(Moment moment) {
  const Duration since_last = moment.time - moment_.end;
  moment_ = std::move(moment);
  // Reading a cluster's past takes a while, and the gap that it makes must not have it read again.
  const bool is_own_gap = std::exchange(has_just_read_, false) && is_live_ && moment_.is_cluster;
  if (since_last > 0s && (since_last <= 2s || recording_ == nullptr || is_own_gap)) {
    // A second that fell between two fetches would look like a gap.
    if (since_last == 2s && is_live_) {
      Moment between = moment_;
      between.time = between.end = moment_.time - 1s;
      timeline_.Add(between);
    }
    timeline_.Add(moment_);
    if (!is_live_ || !moment_.is_cluster || MonoNow() - events_read_at_ > Duration(kMaxWriteDelay))
      LoadEvents();
  } else {
    LoadPast();
  }
}

bool Player::LoadPast() {
  timeline_ = {};
  absl::Status status;
  if (recording_ != nullptr) {
    const TimeRange range{moment_.end - span_ + 1s, moment_.time - 1s};
    const auto add = [&](const Moment& moment) {
      timeline_.Add(moment);
      return true;
    };
    if (range.since <= range.until) status = recording_->ReadMoments(range, false, add);
    if (!status.ok()) Notify(status.message());
  }
  timeline_.Add(moment_);
  LoadEvents();
  has_just_read_ = true;
  return status.ok();
}

// In a cluster this asks every node, so events are loaded only while they are shown.
void Player::LoadEvents() {
  events_.clear();
  if (recording_ == nullptr || !keeps_details_) return;
  const auto read =
      recording_->ReadEvents({moment_.end - Timeline::kSpan + 1s, moment_.end}, 0,
                             [this](const Event& event) { events_.push_back(event); });
  if (!read.ok()) Notify(read.status().message());
  has_just_read_ = true;
  events_read_at_ = MonoNow();
}

void Player::KeepDetails(bool keeps) {
  keeps_details_ = keeps;
  if (!keeps || span_ == Timeline::kSpan || recording_ == nullptr) return LoadEvents();
  const Duration shorter_span = std::exchange(span_, Timeline::kSpan);
  Timeline shorter = std::move(timeline_);
  if (LoadPast()) return;
  // A large cluster may refuse so long a span. Keep the shorter one.
  span_ = shorter_span;
  timeline_ = std::move(shorter);
}

void Player::TogglePause() {
  is_paused_ = !is_paused_;
  notice_.clear();
}

void Player::Step(Duration by) { Seek(by > 0s ? moment_.end + by : moment_.time + by, by > 0s); }

void Player::Seek(WallTime time, bool forward) {
  if (!HasRecording()) return;
  absl::StatusOr<Moment> found = FindMoment(*recording_, time, forward);
  if (!found.ok()) {
    if (live_ != nullptr && forward && time >= Now() - kMaxWriteDelay) return ReturnToNow();
    return Notify(found.status().message());
  }
  const bool is_there = found->time <= time && time <= found->end;
  Notify(is_there || time >= Now() - kMaxWriteDelay ? ""
                                                    : "nothing was recorded at " + TimeText(time));
  is_live_ = false;
  is_paused_ = true;
  Show(*std::move(found));
}

void Player::SeekEvent(bool forward, absl::FunctionRef<bool(const Event&)> is_wanted) {
  if (!HasRecording()) return;
  std::optional<Event> found;
  const TimeRange range = forward    ? TimeRange{.since = moment_.end + 1s}
                          : is_live_ ? TimeRange{}
                                     : TimeRange{.until = moment_.time - 1s};
  const auto read = recording_->ReadEvents(range, 0, [&](const Event& event) {
    if (is_wanted(event) &&
        (!found || (forward ? event.time < found->time : event.time > found->time))) {
      found = event;
    }
  });
  if (!read.ok()) return Notify(read.status().message());
  if (!found) return Notify(forward ? "there is no later event" : "there is no earlier event");
  Seek(found->time);
  Notify(absl::StrCat(found->kind.name(), " ", found->Path(), ": ", found->message));
}

void Player::ReturnToNow() {
  if (live_ == nullptr) {
    const absl::StatusOr<Extent> extent = recording_->FindExtent();
    return extent.ok() ? Seek(extent->newest, /*forward=*/false)
                       : Notify(extent.status().message());
  }
  is_live_ = true;
  is_paused_ = has_just_read_ = false;
  FetchLive();
}

}  // namespace cristat::top
