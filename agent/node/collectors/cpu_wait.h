#pragma once

#include <span>
#include <vector>

#include "agent/model/samples.h"
#include "procfs/process_scan.h"

namespace cristat {

// Works out how long a container has waited for a CPU, from one list of its threads to the next.
//
// The kernel counts each thread's time in a run queue, whatever kept it there. The wait is what is
// left after the most that the container can have caused itself, so it errs on the low side:
//
// - In a period in which it was throttled it got all that its limit allows, so each thread is
//   excused the whole of those periods.
// - While one of its threads runs, or another of its pod, the others on that CPU wait. They are
//   taken to be spread evenly over the CPUs that they may use.
// - Several threads that wait for the same CPU have lost it only once, and together they cannot
//   have lost more than the rest of the node has used.
//
// A quota above the pod or inside the container is not looked at, and so counts as others' doing.
class CpuWaitMeter {
 public:
  // What else has happened since the previous list.
  struct Surroundings {
    Duration elapsed{};
    Duration throttled{};  // The length of all periods in which it or its pod was throttled.
    Duration used{};       // The CPU time of its whole pod.
    Duration used_by_others{};
  };

  // `threads` are sorted by ID. `ended_wait_ns` is a counter of all the wait of those that have
  // exited, if that is known. Returns the rise of run_delay_ns().
  Duration Add(std::span<const procfs::ThreadTimes> threads, Count ended_wait_ns);

  // Adds to wait_ns() what others caused between the last two lists.
  void Attribute(const Surroundings& surroundings);

  uint64_t run_delay_ns() const { return run_delay_ns_; }
  uint64_t wait_ns() const { return wait_ns_; }

 private:
  uint64_t TakeEnded(Count ended_wait_ns);

  std::vector<procfs::ThreadTimes> threads_;
  std::vector<procfs::ThreadTimes> rises_;  // Of those that ran or waited, until Attribute.
  Count ended_wait_ns_;
  uint64_t counted_of_ended_ns_ = 0;  // Counted while they ran, and not yet in `ended_wait_ns_`.
  uint64_t run_delay_ns_ = 0;
  uint64_t wait_ns_ = 0;
};

}  // namespace cristat
