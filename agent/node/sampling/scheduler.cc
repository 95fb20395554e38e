#include "agent/node/sampling/scheduler.h"

#include <algorithm>
#include <atomic>

#include "agent/base/log.h"
#include "agent/base/thread.h"

namespace cristat {
namespace {

constexpr Duration kExpeditedDelay = 500ms;
constexpr MonoTime kNever = MonoTime::max();

}  // namespace

MonoTime NextSweep(MonoTime epoch, Duration period, MonoTime start, MonoTime end) {
  const Duration took = end - start;
  const MonoTime earliest = took > period / 2 ? end + took : end;
  return epoch + ((earliest - epoch) / period + 1) * period;
}

// The thread of one collector.
class Scheduler::Worker {
 public:
  Worker(const Subsystem& subsystem, std::unique_ptr<Collector> collector, Store& store,
         MonoTime epoch)
      : subsystem_(subsystem),
        store_(store),
        epoch_(epoch),
        collector_(std::move(collector)),
        health_index_(store.AddSubsystem({.name = subsystem.name,
                                          .period = subsystem.period,
                                          .essential = Is(Subsystem::kEssential)})),
        thread_(StartThread(subsystem.name, [this] { Run(); })) {}

  ~Worker() { thread_.join(); }

  void Stop() {
    const MutexLock lock(mutex_);
    stopping_ = true;
    changed_.NotifyAll();
  }

  void InventoryChanged() {
    const MutexLock lock(mutex_);
    catch_up_at_ = {};
    changed_.NotifyAll();
  }

  void Expedite(MonoTime latest) {
    if (!Is(Subsystem::kExpedited)) return;
    const MutexLock lock(mutex_);
    if (std::min(sweep_at_, expedited_to_) <= latest) return;
    expedited_to_ = latest;
    changed_.NotifyAll();
  }

  void LogStall(MonoTime now) {
    constexpr Duration kStuckThreshold = 3s;
    const MonoTime since = busy_since_;
    const bool is_stuck = since != kNever && now - since > kStuckThreshold;
    if (std::exchange(was_stuck_, is_stuck) != is_stuck) {
      store_.UpdateHealth(health_index_,
                          [&](SubsystemHealth& health) { health.is_stuck = is_stuck; });
    }
    if (is_stuck) {
      stall_log_.Failed(subsystem_.name, "a sweep is stuck, so its figures are growing old");
    } else {
      stall_log_.Succeeded(subsystem_.name);
    }
  }

 private:
  bool Is(Subsystem::Trait trait) const { return (subsystem_.traits & trait) != 0; }

  void Run() {
    while (const std::optional<Scope> scope = AwaitWork()) {
      const MonoTime start = MonoNow();
      const std::optional<Duration> resume_after = Collect(*scope, start);
      const MonoTime end = MonoNow();
      const MutexLock lock(mutex_);
      if (resume_after) catch_up_at_ = std::min(catch_up_at_, end + *resume_after);
      if (scope == Scope::kAll && has_swept_) {
        // A sweep that was stuck for an hour must not be followed by an hour's pause.
        const Duration max_pause = Is(Subsystem::kEssential) || Is(Subsystem::kUrgent) ? 1s : 30s;
        sweep_at_ = NextSweep(epoch_, subsystem_.period, std::max(start, end - max_pause), end);
      }
    }
  }

  // Blocks until work is due. Returns nullopt when stopping.
  std::optional<Scope> AwaitWork() {
    const MutexLock lock(mutex_);
    while (!stopping_) {
      const MonoTime now = MonoNow();
      const MonoTime sweep_at = std::min(sweep_at_, expedited_to_);
      if (const MonoTime wake_at = std::min(sweep_at, catch_up_at_); now < wake_at) {
        changed_.WaitUntil(mutex_, std::min(wake_at, now + 24h));
        continue;
      }
      catch_up_at_ = kNever;
      if (now < sweep_at && has_swept_) return Scope::kNewTargets;
      // Cleared before the sweep: a call that comes during it may see its samples, and so needs the
      // next.
      sweep_at_ = expedited_to_ = kNever;
      return Scope::kAll;
    }
    return std::nullopt;
  }

  std::optional<Duration> Collect(Scope scope, MonoTime start) {
    const Inputs inputs = store_.InputsForSweep();
    if (inputs.inventory->generation == 0) return std::nullopt;
    busy_since_ = start;
    const Outcome outcome = collector_->Collect(inputs, scope);
    busy_since_ = kNever;
    has_swept_ = true;
    store_.UpdateHealth(health_index_, [&](SubsystemHealth& health) {
      health.generation = inputs.inventory->generation;
      health.CountFaults(outcome.faults);
      health.pods_behind = outcome.pods_behind;
      if (scope != Scope::kAll) return;
      health.last_sweep = start;
      health.duration = MonoNow() - start;
    });
    if (outcome.faults.count > 0) {
      log_.Failed(subsystem_.name, outcome.faults.first);
    } else if (scope == Scope::kAll) {
      log_.Succeeded(subsystem_.name);
    }
    return outcome.resume_after;
  }

  const Subsystem subsystem_;
  Store& store_;
  const MonoTime epoch_;
  const std::unique_ptr<Collector> collector_;
  const size_t health_index_;

  // Used only on the worker's thread.
  bool has_swept_ = false;
  FaultLog log_{kRecoveryTime};

  // Used only by LogStall.
  FaultLog stall_log_{kRecoveryTime};
  bool was_stuck_ = false;

  std::atomic<MonoTime> busy_since_ = kNever;

  Mutex mutex_;
  CondVar changed_;
  MonoTime sweep_at_ ABSL_GUARDED_BY(mutex_) = kNever;
  MonoTime expedited_to_ ABSL_GUARDED_BY(mutex_) = kNever;
  MonoTime catch_up_at_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;

  std::thread thread_;
};

Scheduler::Scheduler(const Plan& plan, Store& store, MakeCollector make) {
  const MonoTime epoch = MonoNow();
  for (const Subsystem& subsystem : plan.subsystems) {
    const CollectorContext context{store, subsystem.period, plan.PeriodOf("disk"), plan.peaks,
                                   plan.reservation};
    workers_.push_back(std::make_unique<Worker>(subsystem, make(subsystem, context), store, epoch));
  }
}

Scheduler::~Scheduler() {
  for (const auto& worker : workers_) worker->Stop();
}

void Scheduler::InventoryChanged() {
  for (const auto& worker : workers_) worker->InventoryChanged();
}

void Scheduler::LogStalls() {
  for (const auto& worker : workers_) worker->LogStall(MonoNow());
}

void Scheduler::Expedite() {
  const MonoTime latest = MonoNow() + kExpeditedDelay;
  for (const auto& worker : workers_) worker->Expedite(latest);
}

}  // namespace cristat
