#include "agent/model/store.h"

#include <algorithm>

namespace cristat {
namespace {

constexpr Duration kPatience = std::chrono::milliseconds(250);
constexpr Duration kStallAllowance = std::chrono::seconds(3);

}  // namespace

std::shared_ptr<const Frame> Store::Latest() const {
  const std::lock_guard lock(mutex_);
  return frame_;
}

void Store::PublishInventory(std::shared_ptr<const Inventory> inventory) {
  Change([&](Frame& frame) {
    frame.inventory = std::move(inventory);
    patience_ends_ = MonoNow() + kPatience;
  });
}

void Store::Change(absl::FunctionRef<void(Frame&)> change) {
  std::shared_ptr<const Frame> previous;  // freed after the lock is let go
  const std::lock_guard lock(mutex_);
  auto next = std::make_shared<Frame>(*frame_);
  change(*next);
  ++next->version;
  previous = std::exchange(frame_, std::move(next));
}

bool Store::IsComplete() const {
  const uint64_t generation = frame_->inventory->generation;
  return generation > 0 && std::ranges::all_of(subsystems_, [&](const SubsystemHealth& subsystem) {
           return subsystem.generation >= generation ||
                  (!subsystem.essential && MonoNow() >= patience_ends_);
         });
}

std::shared_ptr<const Frame> Store::LatestComplete() const {
  const std::lock_guard lock(mutex_);
  return IsComplete() ? frame_ : nullptr;
}

std::shared_ptr<const Frame> Store::AwaitComplete(MonoTime deadline) const {
  std::unique_lock lock(mutex_);
  while (!IsComplete()) {
    const MonoTime now = MonoNow();
    if (now >= deadline) return nullptr;
    health_changed_.wait_until(
        lock, now < patience_ends_ ? std::min(patience_ends_, deadline) : deadline);
  }
  return frame_;
}

bool Store::IsStalled() const {
  const MonoTime now = MonoNow();
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(subsystems_, [now](const SubsystemHealth& subsystem) {
    return subsystem.essential && subsystem.last_sweep &&
           now - *subsystem.last_sweep > subsystem.period + kStallAllowance;
  });
}

size_t Store::AddSubsystem(SubsystemHealth health) {
  const std::lock_guard lock(mutex_);
  subsystems_.push_back(std::move(health));
  return subsystems_.size() - 1;
}

void Store::UpdateHealth(size_t index, absl::FunctionRef<void(SubsystemHealth&)> update) {
  {
    const std::lock_guard lock(mutex_);
    update(subsystems_[index]);
  }
  health_changed_.notify_all();
}

std::vector<SubsystemHealth> Store::Subsystems() const {
  const std::lock_guard lock(mutex_);
  return subsystems_;
}

}  // namespace cristat
