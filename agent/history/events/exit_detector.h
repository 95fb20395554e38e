#pragma once

#include <array>
#include <memory>
#include <vector>

#include "agent/model/carryover.h"
#include "agent/model/event.h"
#include "agent/model/moment_maker.h"

namespace cristat::history {

// Finds the OOM kills and the exits in one frame after another. A container's cgroup goes with it,
// so what these events tell is kept from the seconds before.
class ExitDetector {
 public:
  // What ended before `since` is passed over, unless a carryover shows that it is news.
  explicit ExitDetector(WallTime since) : since_(since) {}

  // It has an effect only before the first frame.
  void Inherit(std::shared_ptr<const Carryover> carryover) { carryover_ = std::move(carryover); }

  // Adds the events, and returns the kills that they tell of.
  std::vector<OomKill> Find(const Frame& frame, std::vector<Event>& events);

  // Adds what the next agent needs to go on from here.
  void HandOver(Carryover& carryover) const;

 private:
  struct Second {
    Count working_set;
    std::shared_ptr<const Processes> processes;
  };

  struct Life {
    std::string id;
    Count oom_kills;  // It is unknown until it is clear which kills are old.
    Count peak_working_set;
    std::array<Second, 4> recent;  // The latest is first.
    Count machine_oom_kills;
    int64_t seconds_without_kill = 0;  // Of its own, or anywhere on the machine.
    int seconds_ended = 0;
    bool has_waited = false;
    bool is_reported = false;
  };

  Life Begin(const Container& container) const;
  static void Remember(const Frame& frame, Key key, Life& life);
  static bool AwaitsSample(const Frame& frame, const Container& container, Life& life);
  static uint64_t TakeNewKills(const Frame& frame, const Container& container, Life& life);
  static Event DescribeKill(const Frame& frame, const OomKill& kill, const Life& life);
  static bool HasOutlivedKills(const Frame& frame, const Exit& exit, const Life& life);
  static std::optional<Event> FindExit(const Frame& frame, const Container& container, Life& life);

  const WallTime since_;
  std::shared_ptr<const Carryover> carryover_;
  SlotMap<Life> lives_;
};

// Fills in the names of an event about a pod.
void Attribute(const Frame& frame, const Sandbox& sandbox, Event& event);

}  // namespace cristat::history
