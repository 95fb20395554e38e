#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "agent/model/event.h"
#include "agent/model/frame.h"
#include "agent/model/moment.h"

namespace cristat::history {

// Makes the events for throttling, pressure and nearness to a limit, from the moments that Recorder
// gives it. An episode is a stretch of time in which such a condition holds, and it makes one event
// when it begins.
class EpisodeDetector {
 public:
  // Sampling began at `started_at`.
  explicit EpisodeDetector(MonoTime started_at) : started_at_(started_at) {}

  // `moment` must have been made from `frame`.
  void Find(const Frame& frame, const Moment& moment, MonoTime now, std::vector<Event>& events);

 private:
  enum class Kind : uint8_t {
    kThrottledOnce,  // Makes no event: delays kThrottled by a second.
    kThrottled,
    kCpuPressure,
    kMemoryPressure,
    kIoPressure,
    kMemory,
    kPids,
    kStorage,
  };

  // An episode begins at one level, and lasts until it has stayed below a lower one for a minute.
  struct Thresholds {
    double begins;
    double lasts;
  };

  // A container's processes, as listed right after its use jumped.
  struct Jump {
    MonoTime seen_at;
    std::shared_ptr<const Entity> container;
    std::vector<Process> processes;
  };

  void RememberJumps(const Moment& moment);
  std::vector<Process> ProcessesOf(const Moment& moment, const Entity& entity) const;
  bool Begins(const Row& row, Kind kind, Value level, Thresholds thresholds);
  void FindIn(const Moment& moment, const Row& row, std::vector<Event>& events);

  const MonoTime started_at_;
  MonoTime now_;
  std::deque<Jump> jumps_;
  WallTime latest_list_;
  // By Entity::key and kind: when the episode was last seen.
  std::map<std::pair<std::string, Kind>, MonoTime> ongoing_;
};

}  // namespace cristat::history
