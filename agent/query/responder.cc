#include "agent/query/responder.h"

#include <deque>

#include "agent/base/rate_limit.h"
#include "agent/base/thread.h"
#include "agent/record/messages.h"

namespace cristat::query {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostWaiting = 16;

// The threads work for a slice and then rest, so that together they take a quarter of a core. That
// leaves room under the chart's limit in each period of the kernel's scheduler.
constexpr Duration kSlice = 8ms;
constexpr int kTimeFactor = 4;

// In the long run each thread may use a thirtieth of a core.
constexpr int kCostFactor = 30;

// The live view looks back no further than this.
constexpr UnixNanos kShortRange = 5 * kMinute;

}  // namespace

class Responder::Worker {
 public:
  using Pause = std::function<absl::Status()>;

  struct Job {
    MonoTime deadline;
    std::weak_ptr<void> interest;
    std::function<absl::StatusOr<PackedAnswer>(Pause)> work;
    Callback done;
  };

  // The thread may use `burst` of CPU time before its long-run share holds.
  Worker(Responder& owner, const char* name, Duration burst)
      : owner_(owner),
        budget_(burst * kCostFactor),
        thread_(StartThread(name, [this] { Run(); })) {}

  ~Worker() {
    {
      const MutexLock lock(mutex_);
      is_stopping_ = true;
    }
    changed_.NotifyAll();
    thread_.join();
  }

  void Add(Job job) {
    {
      const MutexLock lock(mutex_);
      if (jobs_.size() < kMostWaiting) {
        jobs_.push_back(std::move(job));
        return changed_.NotifyAll();
      }
    }
    job.done(absl::ResourceExhaustedError("its agent has too many queries waiting"));
  }

 private:
  void Run() {
    while (const std::optional<Job> job = Take()) {
      const Pause pause = [&] { return Rest(*job); };
      absl::Status status = pause();
      if (status.ok() && !budget_.Allows({}, MonoNow())) {
        status = absl::ResourceExhaustedError("its agent has used its CPU time for queries");
      }
      job->done(status.ok() ? job->work(pause) : status);
    }
  }

  std::optional<Job> Take() {
    const MutexLock lock(mutex_);
    while (!is_stopping_ && jobs_.empty()) changed_.Wait(mutex_);
    if (is_stopping_) return std::nullopt;
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    return job;
  }

  // The thread's CPU clock takes a system call, and cannot run faster than the monotonic one.
  absl::Status Rest(const Job& job) {
    MonoTime now = MonoNow();
    if (job.interest.expired()) return absl::CancelledError("nobody waits for the answer");
    if (now > job.deadline) return absl::DeadlineExceededError("its agent did not finish in time");
    if (now < slice_may_end_at_) return absl::OkStatus();
    const Duration used = ThreadCpuTime() - rested_at_cpu_;
    slice_may_end_at_ = now + kSlice - used;
    if (used < kSlice) return absl::OkStatus();
    budget_.Charge(used * kCostFactor, now);
    rested_at_cpu_ += used;
    const MonoTime until = owner_.TakeTurn(used, now);
    const MutexLock lock(mutex_);
    for (; !is_stopping_ && now < until; now = MonoNow()) {
      changed_.WaitUntil(mutex_, until);
    }
    return is_stopping_ ? absl::CancelledError("its agent is stopping") : absl::OkStatus();
  }

  Responder& owner_;
  RateLimit budget_;
  Duration rested_at_cpu_{};
  MonoTime slice_may_end_at_;

  Mutex mutex_;
  CondVar changed_;
  std::deque<Job> jobs_ ABSL_GUARDED_BY(mutex_);
  bool is_stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

Responder::Responder(Sources sources)
    : sources_(std::move(sources)),
      workers_{std::make_unique<Worker>(*this, "query-present", 1s),
               std::make_unique<Worker>(*this, "query-short", 5s),
               std::make_unique<Worker>(*this, "query-long", 30s)} {}

MonoTime Responder::TakeTurn(Duration used, MonoTime now) {
  const MutexLock lock(mutex_);
  return next_turn_ = std::max(next_turn_, now - used) + used * kTimeFactor;
}

Responder::~Responder() = default;

void Responder::Ask(const std::string& query, std::weak_ptr<void> interest, Callback done) {
  v1::Query parsed;
  if (!parsed.ParseFromString(query)) return done(absl::InvalidArgumentError("that is no query"));
  const MonoTime deadline = MonoNow() + std::chrono::milliseconds(parsed.timeout_ms());
  const bool is_present = parsed.topic() == v1::Query::SAMPLE;
  const auto work = [this, parsed,
                     is_present](Worker::Pause pause) -> absl::StatusOr<PackedAnswer> {
    if (!is_present) return AnswerFromRecording(parsed, sources_.record_dir, std::move(pause));
    if (sources_.is_stalled()) return absl::UnavailableError("its sampling has stalled");
    return AnswerFromFrame(parsed, *sources_.latest());
  };
  const UnixNanos range =
      record::FromUnixSeconds(parsed.until()) - record::FromUnixSeconds(parsed.since());
  const size_t worker = is_present ? 0 : range <= kShortRange ? 1 : 2;
  workers_[worker]->Add({deadline, std::move(interest), work, std::move(done)});
}

}  // namespace cristat::query
