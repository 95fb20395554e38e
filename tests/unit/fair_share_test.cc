// However much one user asks for, another still gets its part of each limit.

#include "agent/base/fair_share.h"

#include <gmock/gmock.h>

#include <future>

#include "absl/strings/str_cat.h"
#include "agent/cluster/queries/query_limiter.h"
#include "agent/history/wire/query_id.h"
#include "agent/history/wire/query_limits.h"
#include "agent/net/handler_pool.h"
#include "agent/node/push/answer_queue.h"
#include "agent/node/query/worker_pool.h"

namespace cristat::test::fairness {
namespace {

using query::PackedAnswer;
using query::WorkerPool;

TEST(FairShare, AUserTakesNoMoreThanItLeaves) {
  FairShare share(64);
  while (share.TryTake("ann")) {
  }
  while (share.TryTake("bob")) {
  }
  EXPECT_EQ(share.HeldBy("ann"), 32);
  EXPECT_EQ(share.HeldBy("bob"), 16);
  share.Release("ann", 32);
  EXPECT_TRUE(share.TryTake("bob"));
  EXPECT_TRUE(share.TryTake("", 47));
  EXPECT_FALSE(share.TryTake("cal"));
}

TEST(FairRateLimit, FloodsShareWhatAModestUserLeaves) {
  for (const int floods : {1, 10}) {
    constexpr Duration kCost = 5ms;
    FairRateLimit rate(2s);
    std::map<std::string, int> served;
    const auto ask = [&](const std::string& user, MonoTime now) {
      if (!rate.Allows(user, kCost, now)) return;
      rate.Charge(user, kCost, now);
      ++served[user];
    };
    for (int ms = 0; ms < 10'000; ms += 2) {
      const MonoTime now = MonoTime() + 1ms * ms;
      for (int i = 0; i < floods; ++i) ask(absl::StrCat(i), now);
      if (ms % 100 == 0) ask("hpa", now);
    }
    EXPECT_EQ(served["hpa"], 100);
    EXPECT_NEAR(served["0"], 1900.0 / floods + 400.0 / (floods + 1), 3);
  }
}

TEST(FairQueries, ManyBusyUsersLeaveRoomInAReplica) {
  cluster::QueryLimiter limiter;
  const MonoTime now = MonoNow();
  std::vector<std::shared_ptr<cluster::QueryLimiter::Ticket>> held;
  for (int i = 0; i < 8 * 10; ++i) {
    const std::string user = absl::StrCat(i % 10);
    if (const auto ticket = limiter.Admit(user, now); ticket.ok()) held.push_back(*ticket);
    for (int part = 0; part < 32; ++part) held.back()->Hold(32 << 10).IgnoreError();
    limiter.Spend("0", 5000, now).IgnoreError();
  }
  EXPECT_TRUE(limiter.Admit("ann", now).value()->Hold(1 << 20).ok());
  EXPECT_TRUE(limiter.Spend("ann", 5000, now).ok());
}

TEST(FairQueries, OneUsersAnswersLeaveRoomOnAStream) {
  push::AnswerQueue queue;
  const PackedAnswer large{std::string(query::kMaxAnswerBytes, 'x')};
  queue.Add(push::MakeQueryId("ann", 1), large);
  queue.Add(push::MakeQueryId("ann", 2), large);
  queue.Add(push::MakeQueryId("bob", 3), PackedAnswer{"small"});
  queue.TakePart();
  EXPECT_THAT(queue.TakePart().answer().failure(), testing::HasSubstr("too many answers"));
  EXPECT_EQ(queue.TakePart().answer().data(), "small");
}

TEST(FairHandlers, UsersTakeTurns) {
  std::string order;
  std::promise<void> queued;
  std::promise<void> done;
  net::HandlerPool pool(1);
  pool.Post("first", [&] { queued.get_future().wait(); });
  for (const char user : std::string("aaabb")) pool.Post({user}, [&, user] { order += user; });
  pool.Post("a", [&] { done.set_value(); });
  queued.set_value();
  done.get_future().wait();
  EXPECT_EQ(order, "ababa");
}

class FairWorkers : public testing::Test {
 protected:
  using Work = std::function<absl::StatusOr<PackedAnswer>(WorkerPool::Pause)>;

  std::future<absl::Status> Add(const char* user, Work work,
                                const std::shared_ptr<void>& interest) {
    const auto status = std::make_shared<std::promise<absl::Status>>();
    pool_->Add({user, MonoNow() + 1min, interest, std::move(work),
                [status](const auto& answer) { status->set_value(answer.status()); }});
    return status->get_future();
  }

  // It works until it is stopped.
  std::future<absl::Status> AddEndless(const char* user) {
    const auto work = [this](const WorkerPool::Pause& pause) -> absl::StatusOr<PackedAnswer> {
      ++starts_;
      starts_.notify_all();
      while (true) {
        if (absl::Status status = pause(); !status.ok()) return status;
      }
    };
    return Add(user, work, endless_interest_);
  }

  absl::Status RunShort(const char* user) {
    const auto interest = std::make_shared<bool>();
    return Add(
               user, [](const auto&) { return PackedAnswer(); }, interest)
        .get();
  }

  void AwaitStarts(int count) {
    for (int seen = 0; (seen = starts_) < count;) starts_.wait(seen);
  }

  std::shared_ptr<void> endless_interest_ = std::make_shared<bool>();
  std::atomic<int> starts_ = 0;
  query::Pacer pacer_;
  std::optional<WorkerPool> pool_;
};

TEST_F(FairWorkers, AShortQueryPassesAnotherUsersLongOnes) {
  pool_.emplace(pacer_, "test", 2, 30s);
  std::vector<std::future<absl::Status>> endless(17);
  for (auto& status : endless) status = AddEndless("ann");
  EXPECT_TRUE(absl::IsResourceExhausted(endless.back().get()));
  endless.pop_back();
  AwaitStarts(2);
  EXPECT_TRUE(RunShort("bob").ok());
  AwaitStarts(3);
  endless_interest_.reset();
  for (auto& status : endless) EXPECT_TRUE(absl::IsCancelled(status.get()));
  EXPECT_EQ(starts_, 3);
}

TEST_F(FairWorkers, AUserUsesUpOnlyItsOwnCpuTime) {
  pool_.emplace(pacer_, "test", 1, 30ms);
  const auto burn = [](const auto&) {
    for (const Duration end = ThreadCpuTime() + 200ms; ThreadCpuTime() < end;) {
    }
    return PackedAnswer();
  };
  EXPECT_TRUE(Add("ann", burn, endless_interest_).get().ok());
  EXPECT_TRUE(absl::IsResourceExhausted(RunShort("ann")));
  EXPECT_TRUE(RunShort("bob").ok());
}

}  // namespace
}  // namespace cristat::test::fairness
