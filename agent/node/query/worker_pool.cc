#include "agent/node/query/worker_pool.h"

#include <utility>

#include "agent/base/thread.h"

namespace cristat::query {
namespace {

// A lone user gets half, which is the 8 that each of two replicas lets it have.
constexpr size_t kMaxJobs = 32;

// The threads work for a slice and then sleep, so that together they take a quarter of a core. That
// leaves room under the chart's limit in each period of the kernel's scheduler.
constexpr Duration kSlice = 8ms;
constexpr int kTimeFactor = 4;

// In the long run each pool may use a thirtieth of a core.
constexpr int kCostFactor = 30;

// A job yields only to a user who has used this much less CPU time than its own.
constexpr Duration kPreemptionMargin = 100ms;

// Returns why the job is of no more use, if it is not.
absl::Status CheckStillNeeded(const WorkerPool::Job& job, MonoTime now) {
  if (job.cancel_token.expired()) return absl::CancelledError("nobody waits for the answer");
  if (now > job.deadline) return absl::DeadlineExceededError("its agent did not finish in time");
  return absl::OkStatus();
}

}  // namespace

MonoTime Pacer::ResumeTime(Duration used, MonoTime now) {
  const MutexLock lock(mutex_);
  cpu_.Charge(used * kTimeFactor, now - used);
  return cpu_.full_at();
}

// A lone user gets half of the bucket. A job is charged as it runs, so those of a few users can
// overdraw the bucket; a user who has used under a tenth of its burst is let in all the same.
WorkerPool::WorkerPool(Pacer& pacer, const char* name, size_t threads, Duration burst)
    : pacer_(pacer),
      thread_count_(threads),
      min_budget_(burst * kCostFactor / 10),
      budget_(2 * burst * kCostFactor),
      slots_(kMaxJobs) {
  while (threads_.size() < threads) threads_.push_back(StartThread(name, [this] { Run(); }));
}

WorkerPool::~WorkerPool() {
  {
    const MutexLock lock(mutex_);
    is_stopping_ = true;
  }
  changed_.NotifyAll();
  for (std::thread& thread : threads_) thread.join();
}

void WorkerPool::Add(Job job) {
  DropExpired();
  {
    const MutexLock lock(mutex_);
    if (slots_.TryTake(job.user)) {
      waiting_.push_back({std::move(job)});
      return changed_.NotifyAll();
    }
  }
  job.done(absl::ResourceExhaustedError("its agent has too many queries waiting"));
}

// Without this, a user's cancelled jobs would hold its slots for as long as the threads are busy.
void WorkerPool::DropExpired() {
  const MonoTime now = MonoNow();
  Entries expired;
  {
    const MutexLock lock(mutex_);
    for (auto next = waiting_.begin(); next != waiting_.end();) {
      const auto entry = next++;
      if (CheckStillNeeded(entry->job, now).ok()) continue;
      slots_.Release(entry->job.user);
      expired.splice(expired.end(), waiting_, entry);
    }
  }
  for (const Entry& entry : expired) entry.job.done(CheckStillNeeded(entry.job, now));
}

void WorkerPool::Run() {
  CpuMeter meter;
  while (const std::optional<Entries::iterator> taken = TakeNext()) {
    Entry& entry = **taken;
    absl::StatusOr<PackedAnswer> answer = Work(entry, meter);
    Entries finished;
    {
      const MutexLock lock(mutex_);
      Charge(entry.job.user, meter);
      if (std::exchange(entry.must_yield, false)) {
        entry.was_preempted = true;
        waiting_.splice(waiting_.begin(), running_, *taken);
        continue;
      }
      slots_.Release(entry.job.user);
      finished.splice(finished.end(), running_, *taken);
    }
    entry.job.done(std::move(answer));
  }
}

std::optional<WorkerPool::Entries::iterator> WorkerPool::TakeNext() {
  const MutexLock lock(mutex_);
  while (!is_stopping_ && waiting_.empty()) changed_.Wait(mutex_);
  if (is_stopping_) return std::nullopt;
  const MonoTime now = MonoNow();
  auto next = waiting_.begin();
  for (auto entry = next; entry != waiting_.end(); ++entry) {
    if (budget_.DebtOf(entry->job.user, now) < budget_.DebtOf(next->job.user, now)) next = entry;
  }
  running_.splice(running_.end(), waiting_, next);
  return next;
}

absl::StatusOr<PackedAnswer> WorkerPool::Work(Entry& entry, CpuMeter& meter) {
  const Pause pause = [&] { return Throttle(entry, meter); };
  if (absl::Status status = pause(); !status.ok()) return status;
  {
    const MutexLock lock(mutex_);
    const std::string& user = entry.job.user;
    const MonoTime now = MonoNow();
    if (budget_.DebtOf(user, now) > min_budget_ && !budget_.Allows(user, {}, now)) {
      return absl::ResourceExhaustedError(
          "its agent has used its CPU time for queries of this user");
    }
  }
  return entry.job.work(pause);
}

// Sleeps if the thread has used up its slice. Reading its CPU clock takes a system call, so that
// waits until the monotonic clock, which is never slower, has passed the slice's end.
absl::Status WorkerPool::Throttle(Entry& entry, CpuMeter& meter) {
  MonoTime now = MonoNow();
  if (absl::Status needed = CheckStillNeeded(entry.job, now); !needed.ok()) return needed;
  if (now < meter.slice_may_end_at) return absl::OkStatus();
  const Duration used = ThreadCpuTime() - meter.paced;
  meter.slice_may_end_at = now + kSlice - used;
  if (used < kSlice) return absl::OkStatus();
  meter.paced += used;
  const MonoTime until = pacer_.ResumeTime(used, now);
  const MutexLock lock(mutex_);
  Charge(entry.job.user, meter);
  for (; !is_stopping_ && now < until; now = MonoNow()) changed_.WaitUntil(mutex_, until);
  if (is_stopping_) return absl::CancelledError("its agent is stopping");
  entry.must_yield = entry.must_yield || ShouldYield(entry, now);
  return entry.must_yield ? absl::AbortedError("it was preempted") : absl::OkStatus();
}

void WorkerPool::Charge(const std::string& user, CpuMeter& meter) {
  const Duration used = ThreadCpuTime() - meter.charged;
  meter.charged += used;
  budget_.Charge(user, used * kCostFactor, MonoNow());
}

bool WorkerPool::ShouldYield(const Entry& entry, MonoTime now) {
  if (running_.size() < thread_count_ || &entry == &running_.front()) return false;
  const Duration threshold = budget_.DebtOf(entry.job.user, now) - kPreemptionMargin * kCostFactor;
  bool has_lighter_user = false;
  for (const Entry& other : waiting_) {
    has_lighter_user |= !other.was_preempted && CheckStillNeeded(other.job, now).ok() &&
                        budget_.DebtOf(other.job.user, now) < threshold;
  }
  return has_lighter_user;
}

}  // namespace cristat::query
