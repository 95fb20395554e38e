#pragma once

#include <memory>
#include <string>

#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "agent/base/mutex.h"
#include "agent/base/rate_limit.h"

namespace cristat::apiserver {

// Bounds what queries take of the server, so that the autoscalers' requests always find room, and
// what one user takes of that. Any thread may call.
class QueryLimiter {
  struct Share;

 public:
  // A query counts until its ticket is destroyed, which the limiter must outlive.
  class Ticket {
   public:
    Ticket(QueryLimiter& limiter, Share& user) : limiter_(limiter), user_(user) {}
    Ticket(const Ticket&) = delete;
    ~Ticket();

    // Counts more bytes of answers. The error is OutOfRange if this query alone has too many.
    absl::Status Hold(size_t bytes);

   private:
    QueryLimiter& limiter_;
    Share& user_;
    size_t bytes_ = 0;
  };

  // An error of these is ResourceExhausted, and names the limit.
  absl::StatusOr<std::shared_ptr<Ticket>> Admit(const std::string& user, MonoTime now);
  absl::Status Spend(size_t nodes_to_ask, MonoTime now);

 private:
  struct Share {
    RateLimit rate{std::chrono::seconds(3)};
    size_t queries = 0;
    size_t bytes = 0;
  };

  Mutex mutex_;
  Share all_ ABSL_GUARDED_BY(mutex_);
  absl::node_hash_map<std::string, Share> users_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cristat::apiserver
