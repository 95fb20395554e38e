#pragma once

#include <functional>
#include <list>
#include <memory>

#include "agent/cluster/archive/query_reader.h"

namespace cristat::cluster::archive {

// Hands queries to the threads that read the volume, and fails them in time if those are stuck. Any
// thread may call.
class ReadQueue {
 public:
  static constexpr size_t kThreads = 2;
  using Done = std::function<void(absl::StatusOr<Answers>)>;

  ReadQueue(const std::string& folder, Catalog& catalog);

  // Calls `done` once, provided that FailOverdue is called often. `done` must not call back.
  void Add(ReadRequest request, Done done);
  void FailOverdue();

  // Each of the kThreads runs this, with its own number, until Stop.
  void Work(size_t thread);

  // Fails all queries. No `done` is called after it has returned.
  void Stop();

 private:
  struct Job {
    std::shared_ptr<const ReadRequest> request;
    Done done;
    const Volume* volume = nullptr;  // That of the thread that works on it, if any.
  };
  using Jobs = std::list<Job>;

  std::shared_ptr<const ReadRequest> TakeNext(const Volume& volume);
  void End(Jobs::iterator job, absl::StatusOr<Answers> answers)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Catalog& catalog_;
  std::vector<std::unique_ptr<Volume>> volumes_;

  Mutex mutex_;
  CondVar changed_;
  Jobs jobs_ ABSL_GUARDED_BY(mutex_);
  bool is_stopped_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace cristat::cluster::archive
