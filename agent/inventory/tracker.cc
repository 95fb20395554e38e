#include "agent/inventory/tracker.h"

#include <algorithm>
#include <limits>

#include "agent/base/thread.h"
#include "agent/inventory/cgroup_source.h"
#include "agent/inventory/runtime_source.h"

namespace cristat {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr Duration kIntervalWithHints = seconds(15);
constexpr Duration kIntervalWithoutHints = seconds(1);
constexpr Duration kIntervalAfterFailure = milliseconds(400);
constexpr Duration kShortestInterval = milliseconds(100);
// Other programs, such as Docker, also name cgroups by an ID. The runtime will never list those.
constexpr Duration kHintLifetime = seconds(20);
constexpr Duration kPatienceAfterFailure = seconds(1);

constexpr Duration kEndedLifetime = std::chrono::minutes(2);
constexpr ptrdiff_t kMostEnded = 1000;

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
  if (std::ssize(next.ended) > kMostEnded) {
    next.ended.erase(next.ended.begin(), next.ended.end() - kMostEnded);
  }
}

}  // namespace

Tracker::Tracker(const Host& host, const runtime::Client* runtime, SystemCgroups system_cgroups,
                 Store& store, std::function<void()> on_change)
    : store_(store),
      subject_(runtime != nullptr ? "runtime at " + runtime->socket_path() : "listing cgroups"),
      node_groups_(host, std::move(system_cgroups),
                   runtime != nullptr ? runtime->socket_path() : ""),
      on_change_(std::move(on_change)),
      health_index_(store.AddSubsystem(
          {.name = "inventory", .generation = std::numeric_limits<uint64_t>::max()})) {
  if (runtime != nullptr) {
    source_ = std::make_unique<RuntimeSource>(host, *runtime);
    hints_.emplace(host);
  } else {
    source_ = std::make_unique<CgroupSource>(host);
  }
}

void Tracker::Start() {
  thread_ = StartThread("inventory", [this] { Run(); });
}

Tracker::~Tracker() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wakeup_.Signal();
  if (thread_.joinable()) thread_.join();
}

bool Tracker::IsSettled() {
  const std::lock_guard lock(mutex_);
  if (hints_ && hints_->Poll()) {
    last_news_ = MonoNow();
    wakeup_.Signal();
  }
  return succeeded_ >= needed_ && !(hints_ && hints_->ExpectsChange());
}

bool Tracker::Refresh(Duration patience) {
  std::unique_lock lock(mutex_);
  const bool has_failed = succeeded_ < finished_;
  if (started_ > finished_ && (has_failed || MonoNow() - last_start_ > patience)) return false;
  const MonoTime deadline =
      MonoNow() + (has_failed ? std::min(patience, kPatienceAfterFailure) : patience);
  const uint64_t attempt = awaited_ = started_ + 1;
  wakeup_.Signal();
  finished_one_.wait_until(lock, deadline, [&] { return finished_ >= attempt; });
  return succeeded_ >= attempt;
}

void Tracker::NoteChange() {
  const std::lock_guard lock(mutex_);
  needed_ = started_ + 1;
  last_news_ = MonoNow();
  wakeup_.Signal();
}

MonoTime Tracker::NextDue() const {
  if (started_ == 0 || awaited_ > started_) return {};
  if (succeeded_ < finished_) return last_end_ + kIntervalAfterFailure;
  if (has_new_gaps_) return last_end_ + kShortestInterval;
  if (succeeded_ < needed_ || (hints_ && hints_->ExpectsChange())) {
    // The longer an expectation has gone unmet, the less often the runtime is asked.
    return last_end_ +
           std::clamp<Duration>(last_end_ - last_news_, kShortestInterval, kIntervalWithoutHints);
  }
  const bool can_wait = hints_ && hints_->IsThorough() && !node_groups_.OwesSearch();
  return last_end_ + (can_wait ? kIntervalWithHints : kIntervalWithoutHints);
}

void Tracker::Run() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (hints_ && hints_->Poll()) last_news_ = MonoNow();
    if (const MonoTime due = NextDue(); MonoNow() < due) {
      const int fd = hints_ ? hints_->fd() : -1;
      lock.unlock();
      wakeup_.Wait(fd, due);
      lock.lock();
      continue;
    }
    ++started_;
    const MonoTime start = last_start_ = MonoNow();
    lock.unlock();

    const absl::Status status = TakeInventory();
    const MonoTime end = MonoNow();
    const Source::Gaps gaps = status.ok() ? source_->gaps() : Source::Gaps();
    store_.UpdateHealth(health_index_, [&](SubsystemHealth& health) {
      health.duration = end - start;
      if (status.ok()) health.last_sweep = end;  // A runtime that was slow tells what is so now.
      health.errors += status.ok() ? gaps.faults.count : 1;
    });

    if (gaps.faults.count > 0) {
      log_.Failed(subject_, gaps.faults.first);
    } else if (status.ok()) {
      log_.Succeeded(subject_);
    } else if (!absl::IsCancelled(status)) {
      log_.Failed(subject_, status.message());
    }

    lock.lock();
    last_end_ = end;
    has_new_gaps_ = gaps.are_new;
    finished_ = started_;
    if (status.ok()) {
      succeeded_ = started_;
      if (hints_) hints_->Compare(*store_.Latest()->inventory, start, start - kHintLifetime);
    }
    finished_one_.notify_all();
  }
}

absl::Status Tracker::TakeInventory() {
  const std::shared_ptr<const Inventory> previous = store_.Latest()->inventory;
  KeyMaker keys(*previous, last_serial_);
  absl::StatusOr<Inventory> next = source_->Load(*previous, keys);
  if (!next.ok()) return next.status();
  node_groups_.AddTo(*next, *previous, keys);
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
