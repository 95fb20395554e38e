// What CpuWaitMeter makes of the run queue times that the kernel would give in each case.

#include "agent/node/collectors/cpu_wait.h"

#include <gtest/gtest.h>

namespace cristat::test {
namespace {

struct ThreadGroup {
  uint32_t count;
  double ran;  // This and the next are each thread's share of a second.
  double waited;
};

// Returns the cores that were lost to others.
double LostBy(std::initializer_list<ThreadGroup> groups, uint32_t cpus, Duration throttled,
              Duration used_by_others) {
  std::vector<procfs::ThreadTimes> threads;
  Duration used{};
  for (const ThreadGroup& group : groups) {
    for (uint32_t i = 0; i < group.count; ++i) {
      threads.push_back({static_cast<uint32_t>(threads.size()), cpus,
                         static_cast<uint64_t>(group.ran * 1e9),
                         static_cast<uint64_t>(group.waited * 1e9)});
      used += Duration(threads.back().run_ns);
    }
  }
  CpuWaitMeter meter;
  meter.Add(threads, std::nullopt);
  meter.Attribute({1s, throttled, used, used_by_others});
  return static_cast<double>(meter.wait_ns()) / 1e9;
}

TEST(CpuWait, IsWhatANeighbourHasTaken) {
  EXPECT_NEAR(LostBy({{1, 0.5, 0.5}}, 2, 0s, 1500ms), 0.5, 0.001);
  EXPECT_NEAR(LostBy({{12, 1.0 / 12, 11.0 / 12}}, 2, 0s, 1s), 1, 0.001);
  EXPECT_NEAR(LostBy({{12, 0.5, 0.5}}, 64, 0s, 58s), 6, 0.001);
}

TEST(CpuWait, ShowsInABusyThreadAmongManyThatHardlyRun) {
  EXPECT_NEAR(LostBy({{1, 0.5, 0.5}, {30, 1e-4, 1e-4}}, 2, 0s, 1500ms), 0.5, 0.01);
}

TEST(CpuWait, IsNoneOfWhatAContainerDoesToItself) {
  // However busy the node's other CPUs are.
  EXPECT_NEAR(LostBy({{12, 1.0 / 6, 5.0 / 6}}, 2, 0s, 60s), 0, 0.001);
  EXPECT_NEAR(LostBy({{12, 0.01, 0.025}}, 2, 0s, 60s), 0, 0.001);  // They wake together.
  EXPECT_NEAR(LostBy({{12, 0.5 / 12, 1 - 0.5 / 12}}, 64, 1s, 60s), 0, 0.001);
  EXPECT_NEAR(LostBy({{12, 0.2 / 12, 0.3}}, 64, 300ms, 60s), 0, 0.001);  // One throttled burst.
}

TEST(CpuWait, IsNoMoreThanOthersHaveUsed) {
  EXPECT_NEAR(LostBy({{2, 0.5, 0.5}}, 2, 0s, 20ms), 0.02, 0.001);  // Both were left on one CPU.
}

TEST(CpuWait, CountsAThreadThatExitsOnce) {
  using Threads = std::vector<procfs::ThreadTimes>;
  CpuWaitMeter meter;
  EXPECT_EQ(meter.Add(Threads{{1, 1, 0, 100}, {2, 1, 0, 5000}}, 0), 5100ns);
  // It is no longer listed, and its exit is not yet counted.
  EXPECT_EQ(meter.Add(Threads{{1, 1, 0, 110}}, 0), 10ns);
  EXPECT_EQ(meter.Add(Threads{{1, 1, 0, 110}}, 5007), 7ns);
  // A new thread has the same ID.
  EXPECT_EQ(meter.Add(Threads{{1, 1, 0, 3}}, 5007 + 110), 3ns);
  EXPECT_EQ(meter.run_delay_ns(), 5120U);
}

}  // namespace
}  // namespace cristat::test
