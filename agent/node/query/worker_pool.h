#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "agent/base/fair_share.h"
#include "agent/base/mutex.h"
#include "agent/node/query/answers.h"

namespace cristat::query {

// Keeps the threads of all pools together to a quarter of a core. Any thread may call.
class Pacer {
 public:
  // Returns when a thread that has just used so much CPU time may go on.
  MonoTime ResumeTime(Duration used, MonoTime now);

 private:
  Mutex mutex_;
  RateLimit cpu_ ABSL_GUARDED_BY(mutex_){0s};
};

// Answers queries on a few threads, and shares those and their CPU time fairly among users. The
// job of the user who has lately used the least goes first. If it finds all threads busy, it stops
// the job of a heavier user, which later begins again. The oldest running job is never stopped, so
// that some job always finishes.
class WorkerPool {
 public:
  // A job calls this often. It sleeps when the job is over its CPU share, and returns an error if
  // the job must stop.
  using Pause = std::function<absl::Status()>;

  struct Job {
    std::string user;
    MonoTime deadline;
    std::weak_ptr<void> cancel_token;  // The job is cancelled once this has expired.
    std::function<absl::StatusOr<PackedAnswer>(Pause)> work;  // May be called more than once.
    // Called once, on a worker or on a thread that calls Add, unless the pool is destroyed first.
    std::function<void(absl::StatusOr<PackedAnswer>)> done;
  };

  // A lone user may use `burst` of CPU time at once. In the long run, all users together get a
  // thirtieth of a core.
  WorkerPool(Pacer& pacer, const char* name, size_t threads, Duration burst);
  WorkerPool(const WorkerPool&) = delete;
  ~WorkerPool();

  // Any thread may call. The job fails at once if its user has too many.
  void Add(Job job);

 private:
  struct Entry {
    Job job;
    bool was_preempted = false;  // Such a job preempts no other, or two could do so for ever.
    bool must_yield = false;
  };
  using Entries = std::list<Entry>;

  // The CPU time of one thread.
  struct CpuMeter {
    Duration charged{};         // The thread's CPU clock when a user was last charged.
    Duration paced{};           // The same, when the pacer was last told.
    MonoTime slice_may_end_at;  // Before then, the thread cannot have used up its time slice.
  };

  void Run();
  std::optional<Entries::iterator> TakeNext();
  absl::StatusOr<PackedAnswer> Work(Entry& entry, CpuMeter& meter);
  absl::Status Throttle(Entry& entry, CpuMeter& meter);
  void DropExpired();
  void Charge(const std::string& user, CpuMeter& meter) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool ShouldYield(const Entry& entry, MonoTime now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Pacer& pacer_;
  const size_t thread_count_;
  const Duration min_budget_;  // A user with less debt than this is never refused.

  Mutex mutex_;
  CondVar changed_;
  FairRateLimit budget_ ABSL_GUARDED_BY(mutex_);
  FairShare slots_ ABSL_GUARDED_BY(mutex_);  // One for each waiting or running job.
  Entries waiting_ ABSL_GUARDED_BY(mutex_);
  Entries running_ ABSL_GUARDED_BY(mutex_);  // In the order in which they began.
  bool is_stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::thread> threads_;
};

}  // namespace cristat::query
