// When collectors run, and the values that follow from their series of readings.

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "agent/node/sampler.h"
#include "agent/node/sampling/scheduler.h"
#include "agent/node/sampling/trend.h"
#include "tests/unit/test_node.h"

namespace cristat::test {
namespace {

constexpr MonoTime kStart(1000h);

TEST(Plan, CpuAndMemoryDefaultToOneSecond) {
  const Plan plan = Plan::Parse(AllSubsystems(), {}, {}).value();
  EXPECT_EQ(plan.PeriodOf("cpu"), 1s);
  EXPECT_EQ(plan.PeriodOf("memory"), 1s);
  EXPECT_TRUE(plan.has_essentials);
}

TEST(Plan, TheDescribedDefaultsAreTheRealOnes) {
  const Plan described =
      Plan::Parse(AllSubsystems(), {Plan::DescribeDefaults(AllSubsystems())}, {}).value();
  const Plan plan = Plan::Parse(AllSubsystems(), {}, {}).value();
  for (const Subsystem& entry : plan.subsystems) {
    EXPECT_EQ(described.PeriodOf(entry.name), entry.period) << entry.name;
  }
}

TEST(Plan, ALaterItemWinsAndFollowersRunNoMoreOftenThanTheirLeader) {
  const Plan plan = Plan::Parse(AllSubsystems(), {"cpu=off, memory=250ms", "cpu=1m"}, {}).value();
  EXPECT_EQ(plan.PeriodOf("cpu"), 1min);
  EXPECT_EQ(plan.PeriodOf("cpu-detail"), 1min);
  EXPECT_EQ(plan.PeriodOf("node-memory"), 250ms);
  EXPECT_EQ(plan.PeriodOf("memory-detail"), 10s);
}

TEST(Plan, WhatIsSwitchedOffTakesItsFollowersAlong) {
  const Plan plan = Plan::Parse(AllSubsystems(), {"disk=off,memory=1s"}, {"memory,peaks"}).value();
  for (const char* name : {"disk", "filesystems", "memory", "hugetlb", "oom-kills"}) {
    EXPECT_FALSE(plan.PeriodOf(name)) << name;
  }
  EXPECT_FALSE(plan.has_essentials);
  EXPECT_FALSE(plan.peaks);
  EXPECT_TRUE(plan.reservation);
}

TEST(Plan, AnErrorNamesTheFlagAndTheItem) {
  for (const std::string item :
       {"cpu", "cpu=", "=1s", "gpu=1s", "machine=1s", "cpu=1", "cpu=9ms", "cpu=-1s", "cpu=inf"}) {
    EXPECT_TRUE(
        absl::StartsWith(Plan::Parse(AllSubsystems(), {"io=1s," + item}, {}).status().message(),
                         "--period " + item + ": "))
        << item;
  }
  EXPECT_TRUE(absl::StartsWith(Plan::Parse(AllSubsystems(), {}, {"gpu"}).status().message(),
                               "--disable-metrics gpu: "));
}

Duration After(Duration start, Duration end) {
  return NextSweep(kStart, 1s, kStart + start, kStart + end) - kStart;
}

TEST(NextSweep, DelaysDoNotAddUp) {
  EXPECT_EQ(After(0ms, 0ms), 1s);
  EXPECT_EQ(After(7030ms, 7040ms), 8s);
}

TEST(NextSweep, MissedSweepsAreNotMadeUpFor) { EXPECT_EQ(After(3h + 500ms, 3h + 510ms), 3h + 1s); }

TEST(NextSweep, ASlowSweepIsFollowedByAsLongAPause) {
  EXPECT_EQ(After(0s, 600ms), 2s);
  EXPECT_EQ(After(0s, 5100ms), 11s);
}

TEST(CpuRate, IsUnknownAfterOneReading) {
  EXPECT_FALSE(CpuRate(1s).Add(kStart, 5 * kBillion).latest);
}

TEST(CpuRate, DoesNotOverflowOnALargeMachine) {
  CpuRate rate(1s);
  rate.Add(kStart, 0);
  EXPECT_EQ(rate.Add(kStart + 10s, 400 * kBillion).latest, 40 * kBillion);
}

TEST(CpuRate, StartsAgainWhenTheCounterFalls) {
  CpuRate rate(1s);
  rate.Add(kStart, 0);
  rate.Add(kStart + 1s, 5 * kBillion);
  EXPECT_FALSE(rate.Add(kStart + 2s, kBillion).latest);
  EXPECT_EQ(rate.Add(kStart + 3s, kBillion + 7).latest, 7);
}

TEST(CpuRate, ASweepThatComesEarlyDoesNotShortenTheWindow) {
  CpuRate rate(1s);
  rate.Add(kStart, 0);
  EXPECT_FALSE(rate.Add(kStart + 1ms, 1'000'000).latest);
  const CpuRate::Rates early = rate.Add(kStart + 500ms, 100'000'000);
  EXPECT_EQ(early.latest, 200'000'000);
  EXPECT_FALSE(early.is_whole);
  EXPECT_EQ(rate.Add(kStart + 1s, 250'000'000).latest, 250'000'000);
  const CpuRate::Rates late = rate.Add(kStart + 1025ms, 256'250'000);
  EXPECT_EQ(late.latest, 250'000'000);
  EXPECT_TRUE(late.is_whole);
}

TEST(CpuRate, TheMeanIsTheSameAtEveryPhaseOfAPeriodicLoad) {
  CpuRate rate(1s);
  uint64_t used = 0;
  for (int second = 0; second < 40; ++second) {
    used += second % 5 == 0 ? 750'000'000 : 0;
    const Count cores = rate.Add(kStart + second * 1s, used).mean;
    if (second >= 10) {
      EXPECT_EQ(cores, 150'000'000) << second;
    }
  }
}

TEST(CpuRate, TheMeanCoversTheWholeLifeOfSomethingYoung) {
  const Clock clock;
  CpuRate rate(1s, WallNow() - 4s);
  EXPECT_EQ(rate.Add(MonoNow(), 2 * kBillion).mean, kBillion / 2);
  EXPECT_EQ(rate.Add(MonoNow() + 1s, 2 * kBillion).mean, 400'000'000);
  EXPECT_FALSE(rate.Add(MonoNow() + 2s, 1).mean);  // The counter has fallen.
}

TEST(CpuRate, StaysBetweenTheLowestAndHighestTrueRateOfRandomSeries) {
  std::mt19937_64 random(1);
  CpuRate rate(1s);
  MonoTime time = kStart;
  uint64_t used = 0;
  int known = 0;
  for (int i = 0; i < 20'000; ++i) {
    const Duration step(random() % 4 == 0 ? random() % 1000 : random() % (2 * kBillion));
    time += step;
    used += step.count() * (2 + random() % 7);
    const bool restarts = random() % 50 == 0 && used > kBillion && step < 1us;
    if (restarts) used = 0;
    const Count cores = rate.Add(time, used).latest;
    ASSERT_FALSE(restarts && cores) << i;
    if (!cores) continue;
    ++known;
    ASSERT_GE(*cores, 2 * kBillion) << i;
    ASSERT_LE(*cores, 8 * kBillion) << i;
  }
  EXPECT_GT(known, 19'000);
}

TEST(Peak, IsTheHighestOfTheLastMinuteOfARandomSeries) {
  std::mt19937_64 random(2);
  Peak peak;
  std::vector<std::pair<MonoTime, uint64_t>> minute;
  for (MonoTime time = kStart; time < kStart + 2h; time += 1s * (random() % 12)) {
    const uint64_t value = minute.emplace_back(time, random() % 100).second;
    std::erase_if(minute, [&](const auto& reading) { return time - reading.first > 1min; });
    uint64_t highest = 0;
    for (const auto& reading : minute) highest = std::max(highest, reading.second);
    ASSERT_EQ(peak.Add(time, value), highest);
  }
}

TEST(Reservation, RisesAtOnceAndHalvesItsExcessInFiveMinutes) {
  Reservation reservation;
  EXPECT_EQ(reservation.Add(kStart, 100), 100);
  EXPECT_EQ(reservation.Add(kStart + 1s, 900), 900);
  EXPECT_EQ(reservation.Add(kStart + 1s + 5min, 100), 500);
  uint64_t level = 0;
  for (int i = 1; i <= 300; ++i) level = reservation.Add(kStart + 5min + 1s * (1 + i), 100);
  EXPECT_NEAR(level, 300, 1);
  EXPECT_EQ(reservation.Add(kStart + 1h, UINT64_MAX), UINT64_MAX);
}

TEST(Store, AFrameIsCompleteWhenTheEssentialsHaveSeenItsInventory) {
  Clock clock;
  Node node;
  const size_t essential = node.store.AddSubsystem({.name = "cpu", .essential = true});
  node.store.AddSubsystem({.name = "disk"});
  EXPECT_FALSE(node.store.LatestComplete());
  node.Publish();
  clock.Advance(1s);
  EXPECT_FALSE(node.store.LatestComplete());

  node.Publish();
  node.store.UpdateHealth(essential, [](SubsystemHealth& health) { health.generation = 2; });
  EXPECT_FALSE(node.store.LatestComplete()) << "the others are waited for briefly";
  clock.Advance(1s);
  EXPECT_TRUE(node.store.LatestComplete());
}

TEST(Store, AFrameDoesNotChangeAndAReusedSlotInheritsNothing) {
  Store store;
  Samples<Pids> table;
  table.Emplace({3, 10}, Sample<Pids>{{5}});
  store.Publish(&Frame::pids, table);
  const std::shared_ptr<const Frame> earlier = store.Latest();
  store.Publish(&Frame::pids, Samples<Pids>());
  EXPECT_GT(store.Latest()->version, earlier->version);
  EXPECT_EQ(store.Latest()->pids.FindLast({3, 10}), nullptr);
  EXPECT_EQ(earlier->pids.FindLast({3, 10})->processes, 5);
  EXPECT_EQ(earlier->pids.FindLast({3, 11}), nullptr);
}

class Scheduling : public testing::Test {
 protected:
  ~Scheduling() override { held_ = false; }

  void Start(const std::string& periods) {
    scheduler_ = node_.Schedule(
        Plan::Parse(AllSubsystems(), {periods}, {"io,network,pids,pressure,disk"}).value());
    node_.Publish();
    scheduler_->InventoryChanged();
  }

  template <typename Value>
  bool IsSampledAgain(Table<Value> Frame::*table, const Target& target) {
    const WallTime now = WallNow();
    return Eventually(
        [&] { return node_.Has(table, target) && node_.Get(table, target).time > now; });
  }

  Clock clock_{Clock::kRunning};
  Node node_;
  Sandbox& pod_ = node_.AddPod("web");
  const Target& app_ = node_.AddContainer(pod_, "app").target;
  std::atomic<bool> held_ = true;
  std::atomic<int> reads_ = 0;
  std::unique_ptr<Scheduler> scheduler_;
};

TEST_F(Scheduling, AReadOfTheRootsMemoryThatHangsDelaysNothingElse) {
  const ReadHook hang([this](absl::string_view path) {
    if (!absl::EndsWith(path, "/cgroup/memory.stat")) return 0;
    ++reads_;
    Eventually([this] { return !held_; });
    return 0;
  });
  Start("cpu=10ms,memory=10ms,memory-detail=off");
  ASSERT_TRUE(Eventually([&] { return reads_ > 0; }));
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(IsSampledAgain(&Frame::cpu, node_.root));
    EXPECT_TRUE(IsSampledAgain(&Frame::memory, app_));
  }
  EXPECT_TRUE(node_.store.AwaitComplete(MonoNow() + 20s));
  EXPECT_EQ(reads_, 1);
  EXPECT_FALSE(node_.Has(&Frame::memory, node_.root));
  held_ = false;
  EXPECT_TRUE(IsSampledAgain(&Frame::memory, node_.root));
}

TEST_F(Scheduling, StepsOfTheWallClockCauseNoCatchingUpAndNoPause) {
  const ReadHook counter([this](absl::string_view path) {
    if (absl::EndsWith(path, "/cgroup/cpu.stat")) ++reads_;
    return 0;
  });
  const MonoTime start = MonoNow();
  Start("cpu=10ms,cpu-detail=off");
  for (const Duration step : {Duration(24h), Duration(-25h)}) {
    clock_.StepWall(step);
    const int before = reads_;
    EXPECT_TRUE(Eventually([&] { return reads_ > before + 3; }));
  }
  scheduler_.reset();
  EXPECT_LE(reads_, (MonoNow() - start) / 10ms + 1);
}

TEST_F(Scheduling, ANewContainerDoesNotWaitForThePeriod) {
  Start("cpu=1h,memory=1h");
  ASSERT_TRUE(node_.store.AwaitComplete(MonoNow() + 20s));
  const Target& newcomer = node_.AddContainer(pod_, "new", {.memory = 7}).target;
  node_.Publish();
  scheduler_->InventoryChanged();
  ASSERT_TRUE(node_.store.AwaitComplete(MonoNow() + 20s));
  EXPECT_TRUE(node_.Has(&Frame::cpu, newcomer));
  EXPECT_EQ(node_.Get(&Frame::memory, newcomer).usage, 7);
}

TEST_F(Scheduling, ExpeditingBringsOnlyTheCpuSweepForward) {
  Start("cpu=1h,memory=1h");
  ASSERT_TRUE(node_.store.AwaitComplete(MonoNow() + 20s));
  const WallTime memory_time = node_.Get(&Frame::memory, app_).time;
  const WallTime cpu_time = node_.Get(&Frame::cpu, app_).time;
  scheduler_->Expedite();
  EXPECT_TRUE(Eventually([&] { return node_.Get(&Frame::cpu, app_).time > cpu_time; }));
  EXPECT_EQ(node_.Get(&Frame::memory, app_).time, memory_time);
}

TEST_F(Scheduling, ALastingFaultIsCountedEachTimeAndLoggedOnce) {
  node_.Write(app_.cgroup, "cpu.stat", "");
  testing::internal::CaptureStderr();
  Start("cpu=10ms");
  EXPECT_TRUE(Eventually([&] { return node_.store.Subsystems().front().errors >= 5; }));
  scheduler_.reset();
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "cristat: cpu: " + node_.tree.Path(node_.PathOf(app_.cgroup, "cpu.stat")) +
                ": empty or malformed\n");
}

}  // namespace
}  // namespace cristat::test
