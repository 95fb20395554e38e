#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "agent/base/fair_share.h"
#include "agent/base/mutex.h"
#include "agent/base/rate_limit.h"

namespace cristat::cluster {

// Bounds what queries take of the server, so that the autoscalers' requests always find room, and
// shares that fairly among users. Any thread may call.
class QueryLimiter {
 public:
  static constexpr size_t kMaxBytesOfQuery = 16 << 20;

  // A query counts until its ticket is destroyed, which the limiter must outlive.
  class Ticket {
   public:
    Ticket(QueryLimiter& limiter, std::string user) : limiter_(limiter), user_(std::move(user)) {}
    Ticket(const Ticket&) = delete;
    ~Ticket();

    // Counts the bytes of answers that have yet to be joined, and then those of the reply. The
    // error is OutOfRange if this query alone has too many.
    absl::Status Hold(size_t bytes);
    void Release(size_t bytes);

    // The same for the memory that joining takes.
    absl::Status HoldForJoin(size_t bytes);
    void ReleaseForJoin(size_t bytes);

   private:
    QueryLimiter& limiter_;
    const std::string user_;
    size_t bytes_ = 0;
    size_t join_bytes_ = 0;
  };

  QueryLimiter();

  // Admit counts a query against its user's limits, and Spend against those of all users, once its
  // nodes are known. An error is ResourceExhausted, and names the limit.
  absl::StatusOr<std::shared_ptr<Ticket>> Admit(const std::string& user, MonoTime now);
  absl::Status Spend(const std::string& user, size_t nodes_to_ask, MonoTime now);

 private:
  Mutex mutex_;
  FairShare queries_ ABSL_GUARDED_BY(mutex_);
  FairShare bytes_ ABSL_GUARDED_BY(mutex_);
  FairShare join_bytes_ ABSL_GUARDED_BY(mutex_);
  FairRateLimit rate_ ABSL_GUARDED_BY(mutex_);
  KeyedRateLimit<std::string> user_rates_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cristat::cluster
