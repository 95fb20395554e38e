#pragma once

#include <array>
#include <memory>
#include <vector>

#include "agent/history/events/exit_cause.h"
#include "agent/model/carryover.h"
#include "agent/model/event.h"
#include "agent/model/moment_maker.h"

namespace cristat::history {

// Makes the events for OOM kills and exits, from the frames that Recorder gives it each second. A
// container's cgroup vanishes when it ends, so the last few seconds of its figures are kept here.
class ExitDetector {
 public:
  struct Second {
    Count working_set;
    std::shared_ptr<const Processes> processes;
  };

  // What is remembered of one container.
  struct Track {
    std::string id;
    Count oom_kills;  // Kills already reported. Unknown until it is clear which are old.
    Count peak_working_set;
    std::array<Second, 4> recent;  // The latest is first.
    Count machine_oom_kills;
    int64_t seconds_without_kill = 0;  // Of its own, or anywhere on the machine.
    int seconds_ended = 0;
    std::optional<int> seconds_since_own_kill;
    uint64_t pid = 0;          // Of its first process, which an ended container no longer tells.
    uint64_t last_victim = 0;  // The serial of the latest that has been named.
    WallTime counted_at;       // Of the latest sample that showed no more than `oom_kills`.
    int seconds_without_victim = 0;
    bool has_waited = false;
    bool is_reported = false;
  };

  // Exits before `since` make no event, unless a carryover shows that the previous agent missed
  // them.
  explicit ExitDetector(WallTime since) : since_(since) {}

  // Takes over the previous agent's state. Has an effect only before the first frame.
  void Inherit(std::shared_ptr<const Carryover> carryover) { carryover_ = std::move(carryover); }

  void AwaitCauses(bool awaits) { awaits_causes_ = awaits; }
  bool awaits_cause() const { return !waiting_.empty(); }

  // Adds the events, and returns the kills that they tell of.
  std::vector<OomKill> Find(const Frame& frame, std::vector<Event>& events);

  // Adds what the next agent needs to go on from here.
  void SaveTo(Carryover& carryover) const;

 private:
  // An exit whose cause is not yet known.
  struct Waiting {
    Event event;
    ExitedContainer container;
    int seconds = 0;
  };

  Track Begin(const Container& container) const;
  void AddExplained(const Frame& frame, std::vector<Event>& events);

  const WallTime since_;
  std::shared_ptr<const Carryover> carryover_;
  SlotMap<Track> tracks_;
  std::vector<Waiting> waiting_;
  bool awaits_causes_ = false;
};

// Sets the event's namespace, pod, labels and workload.
void SetPod(const Frame& frame, const Sandbox& sandbox, Event& event);

}  // namespace cristat::history
