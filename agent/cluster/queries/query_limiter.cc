#include "agent/cluster/queries/query_limiter.h"

namespace cristat::cluster {
namespace {

constexpr size_t kMaxQueries = 64;
constexpr size_t kMaxQueriesOfUser = 8;

constexpr size_t kMaxBytesOfUser = 24 << 20;
constexpr size_t kMaxBytesOfAll = 48 << 20;

constexpr size_t kMaxJoinBytesOfQuery = 48 << 20;
constexpr size_t kMaxJoinBytesOfAll = 96 << 20;  // A lone user gets half.

// A user gets ten queries a second. All together get a hundred, or questions to 12,000 nodes.
constexpr Duration kCostToUser = 100ms;
constexpr Duration kMinCostToAll = 10ms;
constexpr Duration kCostOfNode = Duration(1s) / 12'000;
constexpr Duration kQueryBurst = 3s;

}  // namespace

QueryLimiter::QueryLimiter()
    : queries_(kMaxQueries),
      bytes_(kMaxBytesOfAll),
      join_bytes_(kMaxJoinBytesOfAll),
      rate_(kQueryBurst),
      user_rates_(kQueryBurst) {}

absl::StatusOr<std::shared_ptr<QueryLimiter::Ticket>> QueryLimiter::Admit(const std::string& user,
                                                                          MonoTime now) {
  const MutexLock lock(mutex_);
  RateLimit& rate = user_rates_.Of(user, now);
  if (queries_.HeldBy(user) >= kMaxQueriesOfUser) {
    return absl::ResourceExhaustedError("a user may have 8 queries under way");
  }
  if (!rate.Allows(kCostToUser, now)) {
    return absl::ResourceExhaustedError("a user may make 10 queries a second");
  }
  if (!queries_.TryTake(user)) {
    return absl::ResourceExhaustedError("this user's share of 64 queries is under way");
  }
  rate.Charge(kCostToUser, now);
  return std::make_shared<Ticket>(*this, user);
}

absl::Status QueryLimiter::Spend(const std::string& user, size_t nodes_to_ask, MonoTime now) {
  const Duration cost = std::max(kMinCostToAll, kCostOfNode * static_cast<int64_t>(nodes_to_ask));
  const MutexLock lock(mutex_);
  if (!rate_.Allows(user, cost, now)) {
    return absl::ResourceExhaustedError(
        "this user has had its share of 100 queries, or 12,000 questions to nodes, a second");
  }
  rate_.Charge(user, cost, now);
  return absl::OkStatus();
}

absl::Status QueryLimiter::Ticket::Hold(size_t bytes) {
  const MutexLock lock(limiter_.mutex_);
  if (bytes_ + bytes > kMaxBytesOfQuery) {
    return absl::OutOfRangeError("the answer would be over 16 MiB");
  }
  if (limiter_.bytes_.HeldBy(user_) + bytes > kMaxBytesOfUser ||
      !limiter_.bytes_.TryTake(user_, bytes)) {
    return absl::ResourceExhaustedError("too many large answers are under way");
  }
  bytes_ += bytes;
  return absl::OkStatus();
}

void QueryLimiter::Ticket::Release(size_t bytes) {
  const MutexLock lock(limiter_.mutex_);
  limiter_.bytes_.Release(user_, bytes);
  bytes_ -= bytes;
}

absl::Status QueryLimiter::Ticket::HoldForJoin(size_t bytes) {
  const MutexLock lock(limiter_.mutex_);
  if (join_bytes_ + bytes > kMaxJoinBytesOfQuery) {
    return absl::OutOfRangeError("joining the answers would take over 48 MiB");
  }
  if (!limiter_.join_bytes_.TryTake(user_, bytes)) {
    return absl::ResourceExhaustedError("too many large answers are being joined");
  }
  join_bytes_ += bytes;
  return absl::OkStatus();
}

void QueryLimiter::Ticket::ReleaseForJoin(size_t bytes) {
  const MutexLock lock(limiter_.mutex_);
  limiter_.join_bytes_.Release(user_, bytes);
  join_bytes_ -= bytes;
}

QueryLimiter::Ticket::~Ticket() {
  const MutexLock lock(limiter_.mutex_);
  limiter_.queries_.Release(user_);
  limiter_.bytes_.Release(user_, bytes_);
  limiter_.join_bytes_.Release(user_, join_bytes_);
}

}  // namespace cristat::cluster
