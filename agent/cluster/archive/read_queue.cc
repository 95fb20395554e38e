#include "agent/cluster/archive/read_queue.h"

#include <algorithm>

#include "agent/cluster/archive/scanner.h"

namespace cristat::cluster::archive {
namespace {

constexpr size_t kMaxReadJobs = 32;
constexpr Duration kReadCallTimeout = 3s;

// A reader that meets its deadline has this long to hand in what it has.
constexpr Duration kDeadlineGrace = 1s;

absl::Status StoppingError() { return absl::UnavailableError("this replica is stopping"); }

}  // namespace

ReadQueue::ReadQueue(const std::string& folder, Catalog& catalog) : catalog_(catalog) {
  while (volumes_.size() < kThreads) volumes_.push_back(std::make_unique<Volume>(folder));
}

void ReadQueue::Add(ReadRequest request, Done done) {
  const MutexLock lock(mutex_);
  if (is_stopped_) return done(StoppingError());
  if (jobs_.size() >= kMaxReadJobs) {
    return done(absl::UnavailableError("the archive has too many queries waiting"));
  }
  jobs_.push_back({std::make_shared<const ReadRequest>(std::move(request)), std::move(done)});
  changed_.NotifyAll();
}

void ReadQueue::FailOverdue() {
  const auto is_stuck = [](const auto& volume) { return volume->IsStuck(kReadCallTimeout); };
  const absl::Status stuck = absl::UnavailableError("the archive's volume does not answer");
  if (std::ranges::any_of(volumes_, is_stuck)) ReportIfFailed(stuck);
  const MutexLock lock(mutex_);
  for (auto next = jobs_.begin(); next != jobs_.end();) {
    const auto job = next++;
    if (job->volume != nullptr ? is_stuck(job->volume) : std::ranges::all_of(volumes_, is_stuck)) {
      End(job, stuck);
    } else if (MonoNow() > job->request->deadline + kDeadlineGrace) {
      End(job, absl::UnavailableError("the archive did not answer in time"));
    }
  }
}

void ReadQueue::Work(size_t thread) {
  Volume& volume = *volumes_[thread];
  while (const std::shared_ptr<const ReadRequest> request = TakeNext(volume)) {
    absl::StatusOr<Answers> answers = ReadAnswers(*request, volume, catalog_);
    const MutexLock lock(mutex_);
    const auto job = std::ranges::find(jobs_, request, &Job::request);
    if (job != jobs_.end()) End(job, std::move(answers));
  }
}

std::shared_ptr<const ReadRequest> ReadQueue::TakeNext(const Volume& volume) {
  const MutexLock lock(mutex_);
  for (; !is_stopped_; changed_.Wait(mutex_)) {
    const auto job = std::ranges::find(jobs_, nullptr, &Job::volume);
    if (job == jobs_.end()) continue;
    job->volume = &volume;
    return job->request;
  }
  return nullptr;
}

void ReadQueue::End(Jobs::iterator job, absl::StatusOr<Answers> answers) {
  job->done(std::move(answers));
  jobs_.erase(job);
}

void ReadQueue::Stop() {
  const MutexLock lock(mutex_);
  is_stopped_ = true;
  while (!jobs_.empty()) End(jobs_.begin(), StoppingError());
  changed_.NotifyAll();
}

}  // namespace cristat::cluster::archive
