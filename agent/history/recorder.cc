#include "agent/history/recorder.h"

#include "agent/history/events/event_texts.h"

namespace cristat::history {
namespace {

// With the time that writing takes, a crash loses at most five seconds.
constexpr Duration kBlockSpan = 4s;

Duration NearestSecond(Duration length) { return (length + 500ms) / 1s * 1s; }

}  // namespace

// Rounding each time by itself would now and then skip a second or repeat one. So the seconds are
// counted by the monotonic clock, for as long as the wall clock agrees to within one.
WallTime Recorder::Stamp(Instant now, std::vector<Event>& events) {
  if (!last_) return Floor(now.wall, 1s);
  const WallTime counted =
      last_->wall + std::max<Duration>(NearestSecond(now.mono - last_->mono), 1s);
  const Duration step = now.wall - counted - 500ms;
  if (std::chrono::abs(step) < 1500ms) return counted;
  events.push_back(ClockStepEvent(step));
  return Floor(now.wall, 1s);
}

std::vector<Event> Recorder::Add(const Frame& frame, Instant now, std::vector<Event> events) {
  const WallTime time = Stamp(now, events);
  if (last_ && (time != last_->wall + 1s || Floor(time, 1min) == time)) Flush();
  last_ = {time, now.mono};
  const Moment& moment = moments_.Make(frame, time);
  episode_detector_.Find(frame, moment, now.mono, events);
  const bool finds_exits = now.mono >= awaits_carryover_until_;
  moments_.AddOomKills(frame, now.mono,
                       finds_exits ? exit_detector_.Find(frame, events) : std::vector<OomKill>());
  const std::optional<Moment> fitted =
      store_ ? shares_.Fit(moment, now.mono, events) : std::nullopt;
  for (Event& event : events) event.time = time;
  if (!store_) return events;

  if (builder_.moments() == 0) block_began_ = time;
  builder_.Add(fitted ? *fitted : moment);
  for (const Event& event : events) builder_.Add(event);
  frame_ = frame;
  if (std::exchange(oom_kills_, frame.oom_kills) != frame.oom_kills) {
    fitted_oom_kills_ = oom_kills_ ? shares_.Fit(*oom_kills_) : OomKills();
  }
  // A warning is written at once, since the end of this agent or of the node may follow.
  if (time + 1s - block_began_ >= kBlockSpan || std::ranges::any_of(events, &Event::is_warning)) {
    Flush();
  }
  return events;
}

Carryover Recorder::MakeCarryover() const {
  Carryover carryover;
  exit_detector_.SaveTo(carryover);
  carryover.oom_kills = fitted_oom_kills_;
  for (const Pod& pod : frame_.inventory->pods) {
    const Sandbox& sandbox = *pod.sandbox;
    const Names names{sandbox.namespace_name, sandbox.name, ""};
    const Cpu* cpu = frame_.cpu.Find(sandbox.pod);
    if (cpu != nullptr && cpu->reserved_nano_cores) {
      carryover.cpu.reservations[names] = *cpu->reserved_nano_cores;
    }
    const Memory* memory = frame_.memory.Find(sandbox.pod);
    if (memory != nullptr && memory->reserved_bytes) {
      carryover.memory.reservations[names] = *memory->reserved_bytes;
    }
  }
  return carryover;
}

void Recorder::Flush() {
  if (builder_.moments() == 0) return;
  stored::Block block = builder_.Take();
  Encode(MakeCarryover(), *block.mutable_carryover());
  frame_ = {};
  store_(Pack(block));
}

}  // namespace cristat::history
