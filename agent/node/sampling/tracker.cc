#include "agent/node/sampling/tracker.h"

#include <algorithm>
#include <limits>

#include "agent/base/thread.h"

namespace cristat {
namespace {

constexpr Duration kIntervalWhenWatching = 15s;
constexpr Duration kIntervalWhenPolling = 1s;
constexpr Duration kIntervalAfterFailure = 400ms;
constexpr Duration kMinInterval = 100ms;
constexpr Duration kTimeoutAfterFailure = 1s;

constexpr Duration kEndedLifetime = 2min;
constexpr ptrdiff_t kMaxEndedContainers = 1000;

// Copies exit codes to the ended containers, because the runtime may list one for under a second.
void CopyExits(Inventory& inventory) {
  for (const Pod& pod : inventory.pods) {
    for (const auto& listed : pod.containers) {
      if (!listed->exit) continue;
      for (EndedContainer& ended : inventory.ended) {
        if (ended.container->target.key != listed->target.key || ended.container->exit) continue;
        auto container = std::make_shared<Container>(*ended.container);
        container->exit = listed->exit;
        container->oom_killed = listed->oom_killed;
        ended.container = std::move(container);
      }
    }
  }
}

void CarryEnded(const Inventory& previous, Inventory& next, MonoTime now) {
  std::ranges::copy_if(previous.ended, std::back_inserter(next.ended),
                       [now](const auto& ended) { return now - ended.ended_at < kEndedLifetime; });
  for (const Pod& pod : previous.pods) {
    for (const auto& container : pod.containers) {
      if (container->target.live && !next.IsLive(container->target.key)) {
        next.ended.push_back({pod.sandbox, container, now});
      }
    }
  }
  // A runtime that restarts may show a container as unknown, and then as running again.
  std::erase_if(next.ended, [&](const auto& e) { return next.IsLive(e.container->target.key); });
  if (std::ssize(next.ended) > kMaxEndedContainers) {
    next.ended.erase(next.ended.begin(), next.ended.end() - kMaxEndedContainers);
  }
  CopyExits(next);
}

}  // namespace

Tracker::Tracker(Sources sources, Store& store, std::function<void()> on_change)
    : sources_(std::move(sources)),
      watcher_(*sources_.watcher),
      store_(store),
      on_change_(std::move(on_change)),
      health_index_(store.AddSubsystem(
          {.name = "inventory", .generation = std::numeric_limits<uint64_t>::max()})) {}

void Tracker::Start() {
  thread_ = StartThread("inventory", [this] { Run(); });
}

Tracker::~Tracker() {
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
  }
  watcher_.Interrupt();
  if (thread_.joinable()) thread_.join();
}

// The order matters: the thread clears the flag before it consumes an event, so none is missed.
bool Tracker::IsUpToDate() const { return !watcher_.HasEvents() && is_up_to_date_; }

bool Tracker::HasInventorySince(MonoTime time) const {
  return succeeded_ > 0 && last_good_start_ >= time;
}

bool Tracker::Refresh(MonoTime asked_at, Duration timeout) {
  const MutexLock lock(mutex_);
  if (HasInventorySince(asked_at)) return true;
  const bool has_failed = succeeded_ < finished_;
  const bool is_in_progress = started_ > finished_;
  if (is_in_progress && (has_failed || MonoNow() - last_start_ > timeout)) return false;
  const MonoTime deadline =
      asked_at + (has_failed ? std::min(timeout, kTimeoutAfterFailure) : timeout);
  const uint64_t attempt = is_in_progress && last_start_ >= asked_at ? started_ : started_ + 1;
  awaited_ = std::max(awaited_, attempt);
  watcher_.Interrupt();
  while (finished_ < attempt && MonoNow() < deadline) attempt_finished_.WaitUntil(mutex_, deadline);
  return HasInventorySince(asked_at);
}

void Tracker::NoteChange() {
  const MutexLock lock(mutex_);
  needed_ = started_ + 1;
  last_event_ = MonoNow();
  is_up_to_date_ = false;
  watcher_.Interrupt();
}

MonoTime Tracker::NextDue() const {
  if (started_ == 0 || awaited_ > started_) return {};
  if (succeeded_ < finished_) return last_end_ + kIntervalAfterFailure;
  if (load_errors_.should_retry_now) return last_end_ + kMinInterval;
  if (succeeded_ < needed_ || watcher_.ExpectsChange()) {
    // Backs off while an expected change fails to show up.
    return last_end_ +
           std::clamp<Duration>(last_end_ - last_event_, kMinInterval, kIntervalWhenPolling);
  }
  const bool can_wait = watcher_.SeesEveryChange() && !sources_.groups->HasPendingWork() &&
                        !load_errors_.hit_resource_limit;
  return last_end_ + (can_wait ? kIntervalWhenWatching : kIntervalWhenPolling);
}

void Tracker::Run() {
  while (AwaitDue()) Attempt();
}

// Blocks until a reload is due. Returns false when stopping.
bool Tracker::AwaitDue() {
  while (true) {
    watcher_.Maintain();
    bool expects_more = false;
    if (watcher_.HasEvents()) {
      is_up_to_date_ = false;
      expects_more = watcher_.TakeEvents();
    }
    MonoTime due;
    {
      const MutexLock lock(mutex_);
      if (stopping_) return false;
      if (expects_more) last_event_ = MonoNow();
      is_up_to_date_ =
          succeeded_ >= needed_ && !watcher_.MayMissStarts() && !watcher_.ExpectsChange();
      due = NextDue();
    }
    if (MonoNow() >= due) return true;
    watcher_.Wait(due);
  }
}

void Tracker::Attempt() {
  MonoTime start;
  {
    const MutexLock lock(mutex_);
    ++started_;
    start = last_start_ = MonoNow();
  }
  const absl::Status status = TakeInventory();
  const MonoTime end = MonoNow();
  load_errors_ = status.ok() ? sources_.pods->load_errors() : PodSource::LoadErrors();
  const Faults faults =
      status.ok() ? load_errors_.faults : Faults{1, std::string{status.message()}};
  store_.UpdateHealth(health_index_, [&](SubsystemHealth& health) {
    health.duration = end - start;
    if (status.ok()) health.last_sweep = end;  // A slow answer still shows the state at its end.
    health.CountFaults(faults);
  });
  if (faults.count == 0) {
    log_.Succeeded(sources_.name);
  } else if (!absl::IsCancelled(status)) {
    log_.Failed(sources_.name, faults.first);
  }
  if (status.ok()) watcher_.Compare(*store_.Latest()->inventory, start);

  const MutexLock lock(mutex_);
  last_end_ = end;
  finished_ = started_;
  if (status.ok()) {
    succeeded_ = started_;
    last_good_start_ = start;
  }
  attempt_finished_.NotifyAll();
}

absl::Status Tracker::TakeInventory() {
  const std::shared_ptr<const Inventory> previous = store_.Latest()->inventory;
  KeyAllocator keys(*previous, last_serial_);
  absl::StatusOr<Inventory> next = sources_.pods->Load(*previous, keys);
  if (!next.ok()) return next.status();
  sources_.groups->AddTo(*next, *previous, keys);
  next->Index();
  CarryEnded(*previous, *next, MonoNow());
  if (next->HasSameContent(*previous)) return absl::OkStatus();

  next->Index();
  next->generation = previous->generation + 1;
  store_.PublishInventory(std::make_shared<Inventory>(*std::move(next)));
  on_change_();
  return absl::OkStatus();
}

}  // namespace cristat
