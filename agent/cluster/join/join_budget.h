#pragma once

#include <atomic>
#include <memory>

#include "agent/cluster/queries/query_limiter.h"

namespace cristat::cluster {

// What one join may take of the server's memory and time. Its first error stands for good. The
// join's thread calls it, except for Cancel.
class JoinBudget {
 public:
  JoinBudget(std::shared_ptr<QueryLimiter::Ticket> ticket, MonoTime deadline)
      : ticket_(std::move(ticket)), deadline_(deadline) {}
  JoinBudget(const JoinBudget&) = delete;
  ~JoinBudget() { ticket_->ReleaseForJoin(bytes_); }

  // Each returns whether the join may go on.
  bool Hold(size_t bytes);
  bool Spend(size_t row_seconds);  // The unit is the work on one row of one second.
  bool MayGoOn();
  bool Fail(const absl::Status& status);

  void Release(size_t bytes);
  void Cancel() { is_cancelled_ = true; }

  const absl::Status& status() const { return status_; }
  QueryLimiter::Ticket& ticket() { return *ticket_; }

 private:
  const std::shared_ptr<QueryLimiter::Ticket> ticket_;
  const MonoTime deadline_;
  std::atomic<bool> is_cancelled_ = false;
  size_t bytes_ = 0;
  size_t row_seconds_ = 0;
  absl::Status status_;
};

}  // namespace cristat::cluster
