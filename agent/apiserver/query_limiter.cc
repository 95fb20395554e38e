#include "agent/apiserver/query_limiter.h"

namespace cristat::apiserver {
namespace {

constexpr size_t kMostQueries = 64;
constexpr size_t kMostQueriesOfUser = 8;

constexpr size_t kMostBytesOfQuery = 16 << 20;
constexpr size_t kMostBytesOfUser = 24 << 20;
constexpr size_t kMostQueryBytes = 48 << 20;

// A user gets ten queries a second. All together get a hundred, or questions to 12,000 nodes.
constexpr Duration kCostToUser = std::chrono::milliseconds(100);
constexpr Duration kLeastCostToAll = std::chrono::milliseconds(10);
constexpr Duration kCostOfNode = Duration(std::chrono::seconds(1)) / 12'000;

}  // namespace

absl::StatusOr<std::shared_ptr<QueryLimiter::Ticket>> QueryLimiter::Admit(const std::string& user,
                                                                          MonoTime now) {
  const MutexLock lock(mutex_);
  absl::erase_if(users_, [now](const auto& entry) {
    return entry.second.queries == 0 && entry.second.rate.IsFull(now);
  });
  Share& own = users_[user];
  const char* refusal = own.queries >= kMostQueriesOfUser    ? "a user may have 8 queries under way"
                        : !own.rate.Allows(kCostToUser, now) ? "a user may make 10 queries a second"
                        : all_.queries >= kMostQueries       ? "64 queries are under way"
                                                             : nullptr;
  if (refusal != nullptr) return absl::ResourceExhaustedError(refusal);
  own.rate.Charge(kCostToUser, now);
  ++own.queries;
  ++all_.queries;
  return std::make_shared<Ticket>(*this, own);
}

absl::Status QueryLimiter::Spend(size_t nodes_to_ask, MonoTime now) {
  const Duration cost = std::max(kLeastCostToAll, kCostOfNode * static_cast<int64_t>(nodes_to_ask));
  const MutexLock lock(mutex_);
  if (!all_.rate.Allows(cost, now)) {
    return absl::ResourceExhaustedError(
        "a replica takes 100 queries a second, and asks at most 12,000 nodes in one");
  }
  all_.rate.Charge(cost, now);
  return absl::OkStatus();
}

absl::Status QueryLimiter::Ticket::Hold(size_t bytes) {
  const MutexLock lock(limiter_.mutex_);
  if (bytes_ + bytes > kMostBytesOfQuery) {
    return absl::OutOfRangeError("the answer would be over 16 MiB");
  }
  if (user_.bytes + bytes > kMostBytesOfUser || limiter_.all_.bytes + bytes > kMostQueryBytes) {
    return absl::ResourceExhaustedError("too many large answers are under way");
  }
  for (size_t* held : {&bytes_, &user_.bytes, &limiter_.all_.bytes}) *held += bytes;
  return absl::OkStatus();
}

QueryLimiter::Ticket::~Ticket() {
  const MutexLock lock(limiter_.mutex_);
  for (Share* share : {&user_, &limiter_.all_}) {
    --share->queries;
    share->bytes -= bytes_;
  }
}

}  // namespace cristat::apiserver
