#pragma once

#include <cstddef>
#include <cstdint>

#include "agent/base/clock.h"

namespace cristat {

// Divides the CPU time of one collector's sweeps, its passes over all cgroups, among the pods, so
// that no pod decides what cristat costs. A pod that needs more than its share is read over several
// sweeps, and delays no other. Not thread-safe.
//
// Every pod may take 2 ms of a sweep, ten times what an ordinary one needs. A pod that needed
// more in the last sweep is heavy. Up to eight heavy pods get `per_pod` each, and more split that
// much.
class CpuBudget {
 public:
  // One pod's balance of CPU time. The collector keeps one for each pod.
  class Account {
    friend class CpuBudget;
    Duration credit_{};   // Carries over to later sweeps, as does a debt.
    uint64_t sweep_ = 0;  // The sweep in which it was last credited.
    bool is_heavy_ = false;
    bool is_behind_ = false;
  };

  // Charges an account with the CPU time that this thread uses while the object lives.
  class Meter {
   public:
    Meter(CpuBudget& budget, Account& account);
    Meter(const Meter&) = delete;
    ~Meter();

    // Call before each piece of work. False also marks the pod as behind.
    bool HasCredit();

    // Counts the pod in pods_behind(), for a caller that leaves work undone for another reason.
    void MarkBehind();

   private:
    CpuBudget& budget_;
    Account& account_;
    const MonoTime started_at_ = MonoNow();  // Spares most readings of the costlier CPU clock.
    const Duration cpu_at_start_ = ThreadCpuTime();
  };

  explicit CpuBudget(Duration per_pod) : per_pod_(per_pod), share_(per_pod) {}

  void BeginSweep();

  // Returns how many pods have run out of credit in this sweep.
  size_t pods_behind() const { return pods_behind_; }

 private:
  const Duration per_pod_;
  Duration share_;  // What each pod is credited in this sweep.
  uint64_t sweep_ = 1;
  size_t heavy_pods_ = 0;
  size_t pods_behind_ = 0;
};

}  // namespace cristat
