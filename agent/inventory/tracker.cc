#include "agent/inventory/tracker.h"

#include <poll.h>

#include <algorithm>
#include <limits>

#include "agent/base/problems.h"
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
constexpr Duration kWatchRetryInterval = seconds(5);

constexpr Duration kEndedLifetime = std::chrono::minutes(2);
constexpr ptrdiff_t kMostEnded = 1000;

bool IsReadable(int fd) {
  pollfd events{fd, POLLIN};
  return fd >= 0 && poll(&events, 1, 0) != 0;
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
  if (std::ssize(next.ended) > kMostEnded) {
    next.ended.erase(next.ended.begin(), next.ended.end() - kMostEnded);
  }
}

}  // namespace

Tracker::Tracker(const Host& host, const runtime::Client* runtime, SystemCgroups system_cgroups,
                 Store& store, std::function<void()> on_change)
    : host_(host),
      store_(store),
      subject_(runtime != nullptr ? "runtime at " + runtime->socket_path() : "listing cgroups"),
      node_groups_(host, std::move(system_cgroups),
                   runtime != nullptr ? runtime->socket_path() : ""),
      on_change_(std::move(on_change)),
      health_index_(store.AddSubsystem(
          {.name = "inventory", .generation = std::numeric_limits<uint64_t>::max()})),
      has_runtime_(runtime != nullptr) {
  if (runtime != nullptr) {
    source_ = std::make_unique<RuntimeSource>(host, *runtime);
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

// The thread clears the flag before it reads an event, so in this order no event is missed.
bool Tracker::IsSettled() const { return !IsReadable(hints_fd_) && is_settled_; }

bool Tracker::Refresh(MonoTime asked_at, Duration patience) {
  std::unique_lock lock(mutex_);
  const auto is_answered = [&] { return succeeded_ > 0 && last_good_start_ >= asked_at; };
  if (is_answered()) return true;
  const bool has_failed = succeeded_ < finished_;
  const bool is_under_way = started_ > finished_;
  if (is_under_way && (has_failed || MonoNow() - last_start_ > patience)) return false;
  const MonoTime deadline =
      asked_at + (has_failed ? std::min(patience, kPatienceAfterFailure) : patience);
  const uint64_t attempt = is_under_way && last_start_ >= asked_at ? started_ : started_ + 1;
  awaited_ = std::max(awaited_, attempt);
  wakeup_.Signal();
  finished_one_.wait_until(lock, deadline, [&] { return finished_ >= attempt; });
  return is_answered();
}

void Tracker::NoteChange() {
  const std::lock_guard lock(mutex_);
  needed_ = started_ + 1;
  last_news_ = MonoNow();
  is_settled_ = false;
  wakeup_.Signal();
}

MonoTime Tracker::NextDue() const {
  if (started_ == 0 || awaited_ > started_) return {};
  if (succeeded_ < finished_) return last_end_ + kIntervalAfterFailure;
  if (gaps_.are_new) return last_end_ + kShortestInterval;
  if (succeeded_ < needed_ || (hints_ && hints_->ExpectsChange())) {
    // The longer an expectation has gone unmet, the less often the runtime is asked.
    return last_end_ +
           std::clamp<Duration>(last_end_ - last_news_, kShortestInterval, kIntervalWithoutHints);
  }
  const bool can_wait =
      hints_ && hints_->IsThorough() && !node_groups_.OwesSearch() && !gaps_.may_pass;
  return last_end_ + (can_wait ? kIntervalWithHints : kIntervalWithoutHints);
}

// Returns whether there is a new expectation.
bool Tracker::TakeHints() {
  if (!has_runtime_) return false;
  if (!hints_) {
    hints_.emplace(host_);
    watched_at_ = MonoNow();
  } else if (!hints_->failure().empty() && MonoNow() - watched_at_ >= kWatchRetryInterval) {
    hints_->WatchAgain();
    watched_at_ = MonoNow();
  }
  hints_fd_ = hints_->fd();
  if (!IsReadable(hints_fd_)) return false;
  is_settled_ = false;
  return hints_->Poll();
}

void Tracker::Run() {
  while (true) {
    const bool has_news = TakeHints();
    std::unique_lock lock(mutex_);
    if (stopping_) return;
    if (has_news) last_news_ = MonoNow();
    is_settled_ =
        succeeded_ >= needed_ && (!hints_ || (hints_->SeesStarts() && !hints_->ExpectsChange()));
    if (const MonoTime due = NextDue(); MonoNow() < due) {
      lock.unlock();
      wakeup_.Wait(hints_fd_, due);
      continue;
    }
    ++started_;
    const MonoTime start = last_start_ = MonoNow();
    lock.unlock();
    Attempt(start);
  }
}

void Tracker::Attempt(MonoTime start) {
  const absl::Status status = TakeInventory();
  const MonoTime end = MonoNow();
  gaps_ = status.ok() ? source_->gaps() : Source::Gaps();
  procfs::Faults faults = gaps_.faults;
  if (!status.ok()) faults = {1, std::string{status.message()}};
  store_.UpdateHealth(health_index_, [&](SubsystemHealth& health) {
    health.duration = end - start;
    if (status.ok()) health.last_sweep = end;  // A runtime that was slow tells what is so now.
    health.CountFaults(faults.count, faults.first);
  });
  if (faults.count == 0) {
    log_.Succeeded(subject_);
  } else if (!absl::IsCancelled(status)) {
    log_.Failed(subject_, faults.first);
  }
  if (hints_ && status.ok()) {
    hints_->Compare(*store_.Latest()->inventory, start, start - kHintLifetime);
    const std::string& failure = hints_->failure();
    UpdateProblem(
        Problem::kInotify,
        failure.empty() ? "" : failure + ", so each request has to ask the runtime first");
  }

  const std::lock_guard lock(mutex_);
  last_end_ = end;
  finished_ = started_;
  if (status.ok()) {
    succeeded_ = started_;
    last_good_start_ = start;
  }
  finished_one_.notify_all();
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
