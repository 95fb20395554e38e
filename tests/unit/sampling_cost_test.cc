// What sampling leaves unread to save time, and how it shares that time out among pods.

#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/node/sampling/cpu_budget.h"
#include "tests/unit/test_node.h"

namespace cristat::test {
namespace {

// One container, which uses a little CPU in every second.
class BusyContainer : public testing::TestWithParam<Version> {
 protected:
  BusyContainer() { node_.tree.Write("proc/vmstat", "oom_kill 0\n"); }

  void Sweep(int times = 1) {
    for (int i = 0; i < times; ++i) {
      usage_.cpu_ns += 1000;
      node_.Set(app_, usage_);
      clock_.Advance(1s);
      node_.Sweep({MakeCpuCollector, MakeMemoryCollector});
    }
  }

  void Write(const char* on_v1, const char* on_v2, const std::string& text) {
    node_.Write(app_.target.cgroup, GetParam() == Version::kV1 ? on_v1 : on_v2, text);
  }

  Sample<Memory> memory() const { return node_.Get(&Frame::memory, app_.target); }

  Clock clock_;
  Node node_{GetParam()};
  Container& app_ = node_.AddContainer(node_.AddPod("web"), "app");
  Usage usage_{.memory = 20 * kMiB};
};

INSTANTIATE_TEST_SUITE_P(, BusyContainer, testing::Values(Version::kV1, Version::kV2));

TEST_P(BusyContainer, HasItsTotalReadEachSecondAndItsBreakdownEveryTen) {
  Sweep();
  const WallTime first = WallNow();
  const auto grow = [&] {
    for (int second = 1; second < 10; ++second) {
      usage_.memory += 4096;
      Sweep();
      ASSERT_EQ(memory().WorkingSet(), usage_.memory);
      ASSERT_EQ(memory().time, WallNow());
      ASSERT_EQ(memory().breakdown_time, first);
    }
  };
  EXPECT_EQ(ReadsDuring(app_.id + "/memory.stat", grow), 0);
  EXPECT_EQ(ReadsDuring(app_.id + "/memory.stat", [&] { Sweep(); }), 1);
  EXPECT_FALSE(memory().breakdown_time);
}

TEST_P(BusyContainer, IsExactWhenItUsesMoreThanALittleCpu) {
  Sweep(2);
  usage_.cpu_ns += 21'000'000;
  usage_.inactive_file = 4096;
  Sweep();
  EXPECT_EQ(memory().WorkingSet(), usage_.memory - 4096);
}

TEST_P(BusyContainer, HidesAtMostAMebibyteOfItsWorkingSetAndNoneNearItsLimit) {
  constexpr uint64_t kLimit = 10 * kMiB;
  Write("memory.limit_in_bytes", "memory.max", absl::StrCat(kLimit));
  std::mt19937 random(5);
  int inexact = 0;
  for (int second = 0; second < 400; ++second) {
    if (random() % 3 == 0) usage_.memory = kLimit - random() % (4 * kMiB);
    usage_.inactive_file = random() % (random() % 4 == 0 ? 5 * kMiB : kMiB);
    Sweep();
    const uint64_t truth = usage_.memory - usage_.inactive_file;
    ASSERT_EQ(memory().usage, usage_.memory);
    ASSERT_GE(*memory().WorkingSet() + kMiB, truth) << second;
    if (usage_.memory >= kLimit / 10 * 9) {
      ASSERT_EQ(memory().WorkingSet(), truth) << second;
    }
    inexact += memory().WorkingSet() != truth;
  }
  EXPECT_GT(inexact, 0) << "the shortcut was never taken";
}

TEST_P(BusyContainer, TheCgroupsThatKubeletEvictsByAreAlwaysExact) {
  const Target pods{.key = {9, 99}, .role = Role::kSystem, .live = true, .cgroup = "/kubepods"};
  node_.rest.groups.push_back({pods});
  node_.rest.system_containers.push_back({.name = "pods", .group = 1});
  for (uint64_t inactive_file = 0; inactive_file < 3; ++inactive_file) {
    for (const char* cgroup : {"/", "/kubepods"}) {
      node_.MakeCgroup(cgroup, {.memory = kMiB, .inactive_file = inactive_file});
    }
    Sweep();
    node_.Sweep({MakeNodeMemoryCollector});
    EXPECT_EQ(node_.Get(&Frame::memory, node_.root).WorkingSet(), kMiB - inactive_file);
    EXPECT_EQ(node_.Get(&Frame::memory, pods).WorkingSet(), kMiB - inactive_file);
  }
}

TEST_P(BusyContainer, HasItsOomKillsReadOnlyAfterOneOnTheMachine) {
  const std::string file = GetParam() == Version::kV1 ? "memory.oom_control" : "memory.events";
  node_.Write(app_.target.cgroup, file, "oom_kill 0\n");
  Sweep(3);
  EXPECT_EQ(ReadsDuring(absl::StrCat(app_.id, "/", file), [&] { Sweep(3); }), 0);
  // A sweep may come between the kernel's two counts.
  node_.tree.Write("proc/vmstat", "oom_kill 1\n");
  Sweep();
  node_.Write(app_.target.cgroup, file, "oom_kill 1\n");
  Sweep();
  EXPECT_EQ(memory().oom_kills, 1);
}

TEST(MemoryDetail, FollowsACgroupThatIsMadeAgainUnderItsName) {
  Node node;
  const Container& app = node.AddContainer(node.AddPod("web"), "app");
  for (const uint64_t peak : {100, 7}) {
    node.RemoveCgroup(app.target.cgroup);
    node.MakeCgroup(app.target.cgroup);
    node.Write(app.target.cgroup, "memory.stat", "inactive_file 0\nkernel 5\n");
    node.Write(app.target.cgroup, "memory.peak", absl::StrCat(peak));
    node.Sweep({MakeMemoryCollector, MakeMemoryDetailCollector});
    EXPECT_EQ(node.Get(&Frame::memory_detail, app.target).peak, peak);
  }
}

void Burn(Duration cpu_time) {
  for (const Duration start = ThreadCpuTime(); ThreadCpuTime() - start < cpu_time;) continue;
}

// Returns the CPU time that a pod with endless work gets.
Duration TakeAll(CpuBudget& budget, CpuBudget::Account& account) {
  const Duration before = ThreadCpuTime();
  for (CpuBudget::Meter meter(budget, account); meter.HasCredit();) Burn(100us);
  return ThreadCpuTime() - before;
}

TEST(CpuBudget, APodRepaysWhatItOverdrewBeforeItGetsMore) {
  CpuBudget budget(5ms);
  CpuBudget::Account account;
  budget.BeginSweep();
  {
    const CpuBudget::Meter meter(budget, account);
    Burn(300ms);
  }
  int refusals = 0;
  do {
    budget.BeginSweep();
  } while (!CpuBudget::Meter(budget, account).HasCredit() && ++refusals < 1000);
  // The first 250 ms are free, and the rest is paid off at 5 ms a sweep.
  EXPECT_GE(refusals, 10);
  EXPECT_LT(refusals, 1000);
}

TEST(CpuBudget, ManyLargePodsGetEightSharesBetweenThemAndASmallOneIsNeverRefused) {
  CpuBudget budget(20ms);
  std::vector<CpuBudget::Account> large(32);
  CpuBudget::Account small;
  Duration spent{};
  for (int sweep = 0; sweep < 5; ++sweep) {
    budget.BeginSweep();
    spent = {};
    for (CpuBudget::Account& account : large) {
      // The pods start small, and so lose their initial credit.
      if (sweep > 0) spent += TakeAll(budget, account);
      const CpuBudget::Meter meter(budget, account);
    }
    EXPECT_TRUE(CpuBudget::Meter(budget, small).HasCredit());
  }
  EXPECT_EQ(budget.pods_behind(), large.size());
  EXPECT_LT(spent, 2 * 8 * 20ms);
}

TEST(ACostlyPod, IsReadOverManySweepsWithTrueTimesWhileAnotherStaysFresh) {
  Clock clock(Clock::kRunning);
  Node node;
  node.context.has_runtime = true;
  node.context.skips_unchanged = false;
  const Container& large = node.AddContainer(node.AddPod("large"), "app");
  const Container& small = node.AddContainer(node.AddPod("small"), "app");
  node.Sweep({MakePidsCollector});
  for (int i = 0; i < 300; ++i) {
    node.Write(absl::StrCat(large.target.cgroup, "/child", i), "cgroup.procs", "7\n");
  }
  node.Write(large.target.cgroup, "pids.current", "301\n");
  const ReadHook slow([](absl::string_view path) {
    if (absl::StrContains(path, "/child")) Burn(200us);
    return 0;
  });

  std::vector<WallTime> sweeps;
  size_t most_behind = 0;
  while (node.Get(&Frame::pids, large.target).processes != 301U && sweeps.size() < 1000) {
    clock.Advance(10s);
    sweeps.push_back(WallNow());
    const Outcome outcome =
        node.CollectorOf(MakePidsCollector).Collect(node.store.InputsForSweep(), Scope::kAll);
    most_behind = std::max(most_behind, outcome.pods_behind);
    ASSERT_GE(node.Get(&Frame::pids, small.target).time, sweeps.back());
    const Count processes = node.Get(&Frame::pids, large.target).processes;
    ASSERT_TRUE(processes == 1U || processes == 301U) << "a part was served";
  }
  ASSERT_GT(sweeps.size(), 5);
  EXPECT_LT(sweeps.size(), 1000);
  EXPECT_LT(node.Get(&Frame::pids, large.target).time, sweeps[1]);
  EXPECT_GE(most_behind, 1);
}

TEST(ACostlyPod, WhoseOwnCgroupUsesUpItsShareStillHasItsContainersRead) {
  Clock clock(Clock::kRunning);
  Node node;
  const Sandbox& pod = node.AddPod("web");
  const Container& app = node.AddContainer(pod, "app");
  const ReadHook slow([&](absl::string_view path) {
    if (absl::EndsWith(path, pod.uid + "/io.stat")) Burn(12ms);
    return 0;
  });
  for (uint64_t sweep = 1; sweep <= 20; ++sweep) {
    node.Set(app, {.read_bytes = sweep});
    node.Sweep({MakeBlockIoCollector});
  }
  EXPECT_GT(node.Get(&Frame::block_io, app.target).devices.at(0).read_bytes, 1U);
}

}  // namespace
}  // namespace cristat::test
