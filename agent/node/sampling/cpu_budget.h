#pragma once

#include <cstddef>
#include <cstdint>

#include "agent/base/clock.h"

namespace cristat {

// Shares out the CPU time of one subsystem's sweeps, so that no pod decides what cristat costs. A
// pod that needs more than its share is read over several sweeps, and holds up no other.
//
// Every pod may take 2 ms of a sweep, which is ten times what an ordinary one needs. Those that
// need more get up to `per_pod` each, and eight times that between them. Only one thread may call.
class CpuBudget {
 public:
  // This is what one pod has left.
  class Account {
    friend class CpuBudget;
    Duration credit_{};
    uint64_t sweep_ = 0;  // It was last paid in this one.
    bool is_heavy_ = false;
    bool is_behind_ = false;
  };

  // Charges an account with the CPU time that this thread uses while the object lives.
  class Turn {
   public:
    Turn(CpuBudget& budget, Account& account);
    Turn(const Turn&) = delete;
    ~Turn();

    // Ask before each piece of work. A pod that is refused counts as being behind.
    bool HasCredit();

    // Counts the pod as being behind for another reason.
    void FallBehind();

   private:
    CpuBudget& budget_;
    Account& account_;
    const MonoTime started_at_ = MonoNow();
    const Duration cpu_at_start_ = ThreadCpuTime();
  };

  explicit CpuBudget(Duration per_pod) : per_pod_(per_pod), share_(per_pod) {}

  void BeginSweep();

  // Returns how many pods have run out of credit in this sweep.
  size_t pods_behind() const { return pods_behind_; }

 private:
  const Duration per_pod_;
  Duration share_;
  uint64_t sweep_ = 1;
  size_t heavy_pods_ = 0;
  size_t pods_behind_ = 0;
};

}  // namespace cristat
