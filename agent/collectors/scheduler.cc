#include "agent/collectors/scheduler.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "agent/base/log.h"
#include "agent/base/thread.h"

namespace cristat {
namespace {

constexpr Duration kHurriedDelay = std::chrono::milliseconds(500);
constexpr MonoTime kNever = MonoTime::max();

}  // namespace

MonoTime NextSweep(MonoTime epoch, Duration period, MonoTime start, MonoTime end) {
  const Duration took = end - start;
  const MonoTime earliest = took > period / 2 ? end + took : end;
  return epoch + ((earliest - epoch) / period + 1) * period;
}

class Scheduler::Lane {
 public:
  Lane(const Registration& registration, const CollectorContext& context, MonoTime epoch)
      : registration_(registration),
        context_(context),
        epoch_(epoch),
        collector_(registration.make(context_)),
        health_index_(context.store.AddSubsystem(
            {.name = registration.name,
             .period = context.period,
             .essential = (registration.traits & Registration::kEssential) != 0})),
        thread_(StartThread(registration.name, [this] { Run(); })) {}

  ~Lane() { thread_.join(); }

  void Stop() {
    Notify([this] { stopping_ = true; });
  }

  void InventoryChanged() {
    Notify([this] { catch_up_at_ = {}; });
  }

  void Hurry(MonoTime latest) {
    if ((registration_.traits & Registration::kHurried) == 0) return;
    const std::lock_guard lock(mutex_);
    if (std::min(sweep_at_, hurried_to_) <= latest) return;
    hurried_to_ = latest;
    changed_.notify_one();
  }

  void LogStall(MonoTime now) {
    constexpr Duration kLooksStuck = std::chrono::seconds(3);
    const MonoTime since = busy_since_;
    const bool is_stuck = since != kNever && now - since > kLooksStuck;
    if (std::exchange(was_stuck_, is_stuck) != is_stuck) {
      context_.store.UpdateHealth(health_index_,
                                  [&](SubsystemHealth& health) { health.is_stuck = is_stuck; });
    }
    if (is_stuck) {
      stall_log_.Failed(registration_.name, "a sweep is stuck, so its figures are growing old");
    } else {
      stall_log_.Succeeded(registration_.name);
    }
  }

 private:
  template <typename Change>
  void Notify(Change change) {
    const std::lock_guard lock(mutex_);
    change();
    changed_.notify_one();
  }

  void Run() {
    std::unique_lock lock(mutex_);
    while (!stopping_) {
      const MonoTime start = MonoNow();
      const MonoTime sweep_at = std::min(sweep_at_, hurried_to_);
      if (const MonoTime wake_at = std::min(sweep_at, catch_up_at_); start < wake_at) {
        changed_.wait_until(lock, std::min(wake_at, start + std::chrono::hours(24)));
        continue;
      }
      const Scope scope = start >= sweep_at || !has_swept_ ? Scope::kAll : Scope::kNewcomers;
      catch_up_at_ = kNever;
      // A call that comes during the sweep may see its samples, and then needs the next one.
      if (scope == Scope::kAll) sweep_at_ = hurried_to_ = kNever;
      lock.unlock();
      const std::optional<Duration> resume_after = Collect(scope, start);
      const MonoTime end = MonoNow();
      lock.lock();
      if (resume_after) catch_up_at_ = std::min(catch_up_at_, end + *resume_after);
      if (scope == Scope::kAll && has_swept_) {
        // One that was stuck for an hour must not rest for another.
        const bool is_essential = (registration_.traits & Registration::kEssential) != 0;
        const Duration longest_rest = std::chrono::seconds(is_essential ? 1 : 30);
        sweep_at_ = NextSweep(epoch_, context_.period, std::max(start, end - longest_rest), end);
      }
    }
  }

  std::optional<Duration> Collect(Scope scope, MonoTime start) {
    const std::shared_ptr<const Inventory> inventory = context_.store.Latest()->inventory;
    if (inventory->generation == 0) return std::nullopt;
    busy_since_ = start;
    const Outcome outcome = collector_->Collect(*inventory, scope);
    busy_since_ = kNever;
    has_swept_ = true;
    context_.store.UpdateHealth(health_index_, [&](SubsystemHealth& health) {
      health.generation = inventory->generation;
      health.CountFaults(outcome.faults.count, outcome.faults.first);
      if (scope != Scope::kAll) return;
      health.last_sweep = start;
      health.duration = MonoNow() - start;
    });
    if (outcome.faults.count > 0) {
      log_.Failed(registration_.name, outcome.faults.first);
    } else if (scope == Scope::kAll) {
      log_.Succeeded(registration_.name);
    }
    return outcome.resume_after;
  }

  // For the thread alone.
  const Registration& registration_;
  const CollectorContext context_;
  const MonoTime epoch_;
  const std::unique_ptr<Collector> collector_;
  const size_t health_index_;
  bool has_swept_ = false;
  FaultLog log_{kRecoveryTime};

  std::atomic<MonoTime> busy_since_ = kNever;
  FaultLog stall_log_{kRecoveryTime};  // This and the next are for LogStall.
  bool was_stuck_ = false;

  std::mutex mutex_;  // guards the next five
  std::condition_variable changed_;
  MonoTime sweep_at_ = kNever;
  MonoTime hurried_to_ = kNever;
  MonoTime catch_up_at_;
  bool stopping_ = false;

  std::thread thread_;
};

Scheduler::Scheduler(const Plan& plan, const CollectorContext& context) {
  const MonoTime epoch = MonoNow();
  for (const Plan::Entry& entry : plan.entries()) {
    CollectorContext own = context;
    own.period = entry.period;
    own.disk_period = plan.PeriodOf("disk");
    own.peaks = plan.peaks();
    own.reservation = plan.reservation();
    lanes_.push_back(std::make_unique<Lane>(*entry.collector, own, epoch));
  }
}

Scheduler::~Scheduler() {
  for (const auto& lane : lanes_) lane->Stop();
}

void Scheduler::InventoryChanged() {
  for (const auto& lane : lanes_) lane->InventoryChanged();
}

void Scheduler::LogStalls() {
  for (const auto& lane : lanes_) lane->LogStall(MonoNow());
}

void Scheduler::Hurry() {
  const MonoTime latest = MonoNow() + kHurriedDelay;
  for (const auto& lane : lanes_) lane->Hurry(latest);
}

}  // namespace cristat
