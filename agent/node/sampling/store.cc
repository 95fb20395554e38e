#include "agent/node/sampling/store.h"

#include <algorithm>

namespace cristat {
namespace {

constexpr Duration kGraceForOptionalSubsystems = 250ms;
constexpr Duration kStallGracePeriod = 3s;
constexpr Duration kStatsCallerTimeout = 2min;

}  // namespace

std::shared_ptr<const Frame> Store::Latest() const {
  const MutexLock lock(mutex_);
  return frame_;
}

void Store::Change(absl::FunctionRef<void(Frame&)> change) {
  std::shared_ptr<const Frame> previous;  // Declared first, so that it is freed after unlocking.
  const MutexLock lock(mutex_);
  auto next = std::make_shared<Frame>(*frame_);
  change(*next);
  ++next->version;
  previous = std::exchange(frame_, std::move(next));
}

void Store::PublishInventory(std::shared_ptr<const Inventory> inventory) {
  Change([&](Frame& frame) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    frame.inventory = std::move(inventory);
    grace_ends_ = MonoNow() + kGraceForOptionalSubsystems;
  });
}

void Store::Inherit(std::shared_ptr<const Carryover> carryover) {
  if (carryover && !carryover->pods.empty()) {
    PodIdentities inherited;
    for (const PodIdentity& pod : carryover->pods) {
      inherited.pods.push_back(std::make_shared<PodIdentity>(pod));
    }
    std::ranges::sort(inherited.pods, {}, [](const auto& pod) { return pod->Key(); });
    Publish(&Frame::inherited_pods, {std::move(inherited), carryover->time});
  }
  const MutexLock lock(mutex_);
  carryover_ = std::move(carryover);
}

bool Store::IsComplete() const {
  const uint64_t generation = frame_->inventory->generation;
  const MonoTime grace_ends = grace_ends_;
  return generation > 0 && std::ranges::all_of(subsystems_, [&](const SubsystemHealth& subsystem) {
           return subsystem.generation >= generation ||
                  (!subsystem.essential && MonoNow() >= grace_ends);
         });
}

Inputs Store::InputsForSweep() const {
  const bool has_stats_callers = last_stats_call_.load() > MonoNow() - kStatsCallerTimeout;
  const MutexLock lock(mutex_);
  return {frame_->inventory,
          frame_->cpu,
          frame_->memory,
          frame_->writable_layers,
          IsComplete(),
          has_stats_callers,
          carryover_,
          frame_->pod_specs,
          window_};
}

std::shared_ptr<const Frame> Store::LatestComplete() const {
  const MutexLock lock(mutex_);
  return IsComplete() ? frame_ : nullptr;
}

std::shared_ptr<const Frame> Store::AwaitComplete(MonoTime deadline) const {
  const MutexLock lock(mutex_);
  while (!IsComplete()) {
    const MonoTime now = MonoNow();
    if (now >= deadline) return nullptr;
    health_changed_.WaitUntil(mutex_,
                              now < grace_ends_ ? std::min(grace_ends_, deadline) : deadline);
  }
  return frame_;
}

bool Store::IsStalled() const {
  const MonoTime now = MonoNow();
  const MutexLock lock(mutex_);
  return std::ranges::any_of(subsystems_, [now](const SubsystemHealth& subsystem) {
    return subsystem.essential && subsystem.last_sweep &&
           now - *subsystem.last_sweep > subsystem.period + kStallGracePeriod;
  });
}

size_t Store::AddSubsystem(SubsystemHealth health) {
  const MutexLock lock(mutex_);
  subsystems_.push_back(std::move(health));
  return subsystems_.size() - 1;
}

void Store::UpdateHealth(size_t index, absl::FunctionRef<void(SubsystemHealth&)> update) {
  {
    const MutexLock lock(mutex_);
    update(subsystems_[index]);
  }
  health_changed_.NotifyAll();
}

std::vector<SubsystemHealth> Store::Subsystems() const {
  const MutexLock lock(mutex_);
  return subsystems_;
}

}  // namespace cristat
