// What the collectors of cgroups and networks publish, sweep by sweep.

#include <gtest/gtest.h>

#include <array>
#include <cerrno>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tests/unit/test_node.h"

namespace cristat::test {
namespace {

// One pod of two containers.
class Sampling : public testing::Test {
 protected:
  explicit Sampling(Version version = Version::kV2, int64_t descriptors = 1000)
      : node_(version, descriptors) {}

  // A second passes, and then all is read.
  Faults Sweep(int times = 1) {
    Faults faults;
    for (int i = 0; i < times; ++i) {
      clock_.Advance(1s);
      faults.Add(node_.Sweep({MakeCpuCollector, MakeMemoryCollector, MakeNodeMemoryCollector,
                              MakePidsCollector, MakeBlockIoCollector, MakePressureCollector}));
    }
    return faults;
  }

  void Write(const Container& container, const std::string& file, const std::string& text) {
    node_.Write(container.target.cgroup, file, text);
  }

  template <typename Value>
  Sample<Value> Of(Table<Value> Frame::*table, const Container& container) const {
    return node_.Get(table, container.target);
  }

  Clock clock_;
  Node node_;
  Sandbox& pod_ = node_.AddPod("web");
  Container& a_ = node_.AddContainer(pod_, "a", {.cpu_ns = 900'000, .memory = 10 * kMiB});
  Container& b_ = node_.AddContainer(pod_, "b", {.cpu_ns = 5000, .memory = 50 * kMiB});
};

struct Setting {
  const char* name;
  Version version;
  int64_t descriptors;
};

void PrintTo(const Setting& setting, std::ostream* out) { *out << setting.name; }

class AnyNode : public Sampling, public testing::WithParamInterface<Setting> {
 protected:
  AnyNode() : Sampling(GetParam().version, GetParam().descriptors) {}

  static const char* Either(const char* v1, const char* v2) {
    return GetParam().version == Version::kV1 ? v1 : v2;
  }
  static const char* MemoryLimit() { return Either("memory.limit_in_bytes", "memory.max"); }
  static const char* MemoryUsage() { return Either("memory.usage_in_bytes", "memory.current"); }
  static const char* CpuUsage() { return Either("cpuacct.usage", "cpu.stat"); }
};

INSTANTIATE_TEST_SUITE_P(, AnyNode,
                         testing::Values(Setting{"V1", Version::kV1, 1000},
                                         Setting{"V2", Version::kV2, 1000},
                                         Setting{"V1WithNoDescriptorToKeep", Version::kV1, 0},
                                         Setting{"V2WithTooFewDescriptors", Version::kV2, 3}),
                         testing::PrintToStringParamName());

TEST_P(AnyNode, EachContainerHasItsOwnFiguresAndThePodTheirSum) {
  EXPECT_EQ(Sweep().count, 0);
  EXPECT_EQ(Of(&Frame::memory, a_).usage, 10 * kMiB);
  EXPECT_EQ(Of(&Frame::memory, b_).usage, 50 * kMiB);
  EXPECT_EQ(node_.Get(&Frame::memory, pod_.pod).usage, 60 * kMiB);
  EXPECT_EQ(Of(&Frame::cpu, a_).usage_ns, 900'000);
  EXPECT_EQ(Of(&Frame::cpu, a_).time, WallNow());
}

TEST_P(AnyNode, WithoutALimitNothingIsAvailable) {
  Sweep();
  EXPECT_EQ(Of(&Frame::memory, a_).limits.limit, kUnlimited);
  EXPECT_FALSE(Of(&Frame::memory, a_).Available());
  EXPECT_FALSE(Of(&Frame::cpu, a_).limits.HasQuota());
  EXPECT_EQ(Of(&Frame::pids, a_).thread_limit, kUnlimited);
}

TEST_P(AnyNode, TheWorkingSetLeavesOutInactiveCacheAndStopsAtZero) {
  Write(a_, MemoryLimit(), absl::StrCat(40 * kMiB));
  node_.Set(a_, {.memory = 10 * kMiB, .inactive_file = 3 * kMiB});
  Sweep();
  EXPECT_EQ(Of(&Frame::memory, a_).WorkingSet(), 7 * kMiB);
  EXPECT_EQ(Of(&Frame::memory, a_).Available(), 33 * kMiB);
  node_.Set(a_, {.memory = 10 * kMiB, .inactive_file = 12 * kMiB});
  Sweep();
  EXPECT_EQ(Of(&Frame::memory, a_).WorkingSet(), 0);
  EXPECT_EQ(Of(&Frame::memory, a_).Available(), 40 * kMiB);
}

TEST_P(AnyNode, AnEmptyReadLeavesTheOldSampleWithItsOldTime) {
  Sweep();
  const WallTime read_at = WallNow();
  Write(a_, CpuUsage(), "");
  Write(a_, MemoryUsage(), "");
  EXPECT_TRUE(absl::StrContains(Sweep(3).first, CpuUsage()));
  EXPECT_EQ(Of(&Frame::cpu, a_).usage_ns, 900'000);
  EXPECT_EQ(Of(&Frame::cpu, a_).time, read_at);
  EXPECT_EQ(Of(&Frame::memory, a_).usage, 10 * kMiB);
  EXPECT_EQ(Of(&Frame::memory, a_).time, read_at);
  EXPECT_EQ(Of(&Frame::cpu, b_).time, WallNow());
}

TEST_P(AnyNode, ACgroupThatGoesInMidReadHasVanishedAndIsNoFault) {
  Sweep();
  // With this much CPU time, a second file is read after the total.
  node_.Set(b_, {.cpu_ns = kBillion, .memory = 50 * kMiB});
  bool removed = false;
  const ReadHook remover([&](absl::string_view path) {
    if (absl::EndsWith(path, b_.id + "/" + MemoryUsage()) && !std::exchange(removed, true)) {
      node_.RemoveCgroup(b_.target.cgroup);
    }
    return 0;
  });
  EXPECT_EQ(Sweep().count, 0);
  EXPECT_TRUE(node_.frame()->HasVanished(b_.target));
  EXPECT_FALSE(node_.Has(&Frame::memory, b_.target));
  EXPECT_EQ(node_.frame()->memory.FindLast(b_.target.key)->usage, 50 * kMiB);
  EXPECT_EQ(Of(&Frame::memory, a_).time, WallNow());
  EXPECT_EQ(Sweep(3).count, 0);
  EXPECT_TRUE(node_.frame()->HasVanished(b_.target));
}

TEST_P(AnyNode, ACgroupMadeAgainUnderItsNameSharesOnlyItsPeakWithTheOldOne) {
  Write(a_, MemoryLimit(), "4000\n");
  Write(a_, "pids.max", "10\n");
  Sweep(2);
  node_.RemoveCgroup(a_.target.cgroup);
  node_.MakeCgroup(a_.target.cgroup);
  // A counter that is higher than the old one gives nothing away.
  node_.Set(a_, {.cpu_ns = 500 * kBillion, .memory = 7, .read_bytes = 9, .processes = 4});
  EXPECT_EQ(Sweep().count, 0);
  EXPECT_EQ(Of(&Frame::cpu, a_).usage_ns, 500 * kBillion);
  EXPECT_FALSE(Of(&Frame::cpu, a_).nano_cores);
  EXPECT_EQ(Of(&Frame::memory, a_).peak_working_set, 10 * kMiB);
  EXPECT_EQ(Of(&Frame::memory, a_).limits.limit, kUnlimited);
  EXPECT_EQ(Of(&Frame::block_io, a_).devices.at(0).read_bytes, 9);
  EXPECT_EQ(Of(&Frame::pids, a_).threads, 4);
  EXPECT_EQ(Of(&Frame::pids, a_).thread_limit, kUnlimited);

  Write(a_, MemoryLimit(), "8000\n");
  Sweep();
  EXPECT_EQ(Of(&Frame::cpu, a_).nano_cores, 0);
  EXPECT_EQ(Of(&Frame::memory, a_).limits.limit, 8000);
}

TEST_P(AnyNode, ACgroupThatComesBackLaterIsReadAgain) {
  Sweep();
  node_.RemoveCgroup(a_.target.cgroup);
  Sweep();
  ASSERT_TRUE(node_.frame()->HasVanished(a_.target));
  node_.MakeCgroup(a_.target.cgroup, {.cpu_ns = 1000, .memory = 7});
  Write(a_, MemoryLimit(), "8000\n");
  Sweep();
  EXPECT_FALSE(node_.frame()->HasVanished(a_.target));
  EXPECT_EQ(Of(&Frame::memory, a_).Available(), 7993);
}

TEST_P(AnyNode, ACgroupMadeAgainBeforeItsFirstGoodReadIsRead) {
  Write(a_, CpuUsage(), "");
  Sweep();
  node_.RemoveCgroup(a_.target.cgroup);
  node_.MakeCgroup(a_.target.cgroup, {.cpu_ns = 1000});
  Sweep(2);
  EXPECT_EQ(Of(&Frame::cpu, a_).usage_ns, 1000);
}

TEST_P(AnyNode, SamplingKeepsNoMoreDescriptorsThanItsBudget) {
  constexpr size_t kInotifyInstances = 4;
  const size_t before = OpenDescriptors();
  Sweep(2);
  EXPECT_LE(OpenDescriptors() - before, GetParam().descriptors + kInotifyInstances);
}

TEST_P(AnyNode, AnIdleContainerInAStillPodIsNotReadAndStaysFresh) {
  Sweep(3);
  EXPECT_LT(ReadsDuring(a_.id, [&] { Sweep(4); }), ReadsDuring(pod_.uid, [&] { Sweep(4); }) / 2);
  EXPECT_EQ(Of(&Frame::cpu, a_).time, WallNow());
  EXPECT_EQ(Of(&Frame::cpu, a_).nano_cores, 0);
  EXPECT_EQ(Of(&Frame::memory, a_).time, WallNow());
}

TEST_P(AnyNode, ARestingContainerShowsEachChangeInTheNextSweep) {
  Usage usage;
  const auto change = [&](uint64_t Usage::*field, uint64_t value) {
    Sweep(3);
    usage.*field = value;
    node_.Set(a_, usage);
    Sweep();
  };
  change(&Usage::cpu_ns, 901'000);
  EXPECT_EQ(Of(&Frame::cpu, a_).nano_cores, 1000);
  change(&Usage::memory, 4096);  // as by reclaim, which costs the container no CPU
  EXPECT_EQ(Of(&Frame::memory, a_).usage, 4096);
  Write(a_, MemoryLimit(), "4096\n");  // Far from its limit, the breakdown may be older.
  change(&Usage::inactive_file, 96);
  EXPECT_EQ(Of(&Frame::memory, a_).WorkingSet(), 4000);
  change(&Usage::read_bytes, 512);
  EXPECT_EQ(Of(&Frame::block_io, a_).devices.at(0).read_bytes, 512);
  change(&Usage::processes, 3);
  EXPECT_EQ(Of(&Frame::pids, a_).processes, 3);
}

TEST_P(AnyNode, ARestingContainerShowsAChangedLimit) {
  Sweep(3);
  Write(a_, MemoryLimit(), "20971520\n");
  Write(a_, Either("cpu.cfs_quota_us", "cpu.max"), Either("25000\n", "25000 100000\n"));
  Write(a_, "pids.max", "64\n");
  node_.Sweep({MakeCpuCollector, MakeMemoryCollector}, Scope::kNewTargets);
  Sweep();
  EXPECT_EQ(Of(&Frame::memory, a_).Available(), 10 * kMiB);
  EXPECT_EQ(Of(&Frame::cpu, a_).limits.quota_us, 25000);
  EXPECT_EQ(Of(&Frame::pids, a_).thread_limit, 64);
}

TEST_P(AnyNode, RestingHidesNoneOfManyRandomChanges) {
  std::mt19937 random(7);
  const std::array<Container*, 3> containers = {&a_, &b_, &node_.AddContainer(pod_, "c")};
  std::array<Usage, 3> truth;
  for (size_t i = 0; i < truth.size(); ++i) node_.Set(*containers[i], truth[i]);
  for (int sweep = 0; sweep < 300; ++sweep) {
    // So few values that one container often makes up for another.
    const bool quiet = random() % 3 != 0;
    for (size_t i = 0; i < truth.size() && !quiet; ++i) {
      if (random() % 2 == 0) continue;
      truth[i] = {.cpu_ns = truth[i].cpu_ns + 1000,
                  .memory = 4096 * (random() % 2),
                  .read_bytes = truth[i].read_bytes + 512 * (random() % 2),
                  .processes = 1 + random() % 2};
      node_.Set(*containers[i], truth[i]);
    }
    Sweep();
    for (size_t i = 0; i < truth.size(); ++i) {
      const Container& container = *containers[i];
      SCOPED_TRACE(absl::StrCat("sweep ", sweep, ", container ", container.name));
      ASSERT_EQ(Of(&Frame::cpu, container).usage_ns, truth[i].cpu_ns);
      ASSERT_EQ(Of(&Frame::memory, container).usage, truth[i].memory);
      ASSERT_EQ(Of(&Frame::memory, container).time, WallNow());
      ASSERT_EQ(Of(&Frame::block_io, container).devices.at(0).read_bytes, truth[i].read_bytes);
      ASSERT_EQ(Of(&Frame::pids, container).processes, truth[i].processes);
    }
  }
}

TEST_F(Sampling, MemoryThatMovesBetweenTwoContainersShows) {
  Sweep(3);
  node_.Set(a_, {.cpu_ns = 901'000, .memory = 20 * kMiB});
  node_.Set(b_, {.cpu_ns = 6000, .memory = 40 * kMiB});
  Sweep();
  EXPECT_EQ(Of(&Frame::memory, a_).usage, 20 * kMiB);
  EXPECT_EQ(Of(&Frame::memory, b_).usage, 40 * kMiB);
}

// In a pod at its limit, the page cache of one grows by just what is reclaimed from the other.
TEST_F(Sampling, MemoryThatAnIdleContainerLosesToABusyOneShows) {
  Sweep(3);
  node_.Set(a_, {.cpu_ns = 901'000, .memory = 20 * kMiB});
  node_.Set(b_, {.cpu_ns = 5000, .memory = 40 * kMiB});
  Sweep();
  EXPECT_EQ(Of(&Frame::memory, a_).usage, 20 * kMiB);
  EXPECT_EQ(Of(&Frame::memory, b_).usage, 40 * kMiB);
}

TEST_F(Sampling, AnOldCpuSampleDoesNotSayThatAContainerIsIdle) {
  Sweep(3);
  node_.Set(a_, {.cpu_ns = 901'000, .memory = 20 * kMiB});
  node_.Set(b_, {.cpu_ns = 6000, .memory = 40 * kMiB});
  clock_.Advance(5s);
  node_.Sweep({MakeMemoryCollector});
  EXPECT_EQ(Of(&Frame::memory, a_).usage, 20 * kMiB);
}

TEST_F(Sampling, AContainerOutsideItsPodsCgroupDoesNotRest) {
  a_.target.cgroup = pod_.pod.cgroup + "-other/a";
  node_.MakeCgroup(a_.target.cgroup);
  Sweep(3);
  Write(a_, "cpu.stat", "usage_usec 7\n");
  Sweep();
  EXPECT_EQ(Of(&Frame::cpu, a_).usage_ns, 7000);
}

TEST_F(Sampling, APodThatCannotBeReadVouchesForNoContainer) {
  Sweep(3);
  node_.Set(a_, {.cpu_ns = kBillion});
  node_.Write(pod_.pod.cgroup, "cpu.stat", "");
  Sweep();
  EXPECT_EQ(Of(&Frame::cpu, a_).usage_ns, kBillion);
}

TEST_F(Sampling, APodWhoseCgroupIsFoundLateHidesNothingThatCameBefore) {
  const std::string cgroup = std::exchange(pod_.pod.cgroup, "");
  Sweep(3);
  node_.Set(a_, {.cpu_ns = kBillion});
  pod_.pod.cgroup = cgroup;
  node_.Publish();
  node_.Sweep({MakeCpuCollector}, Scope::kNewTargets);
  Sweep();
  EXPECT_EQ(Of(&Frame::cpu, a_).usage_ns, kBillion);
}

TEST_F(Sampling, WhatRestsOnACpuSampleHasNoLaterTimeThanThat) {
  for (int i = 0; i < 4; ++i) {
    Sweep();
    node_.Sweep({MakeCpuModesCollector});
  }
  Sweep();
  Write(a_, "cpu.stat", "usage_usec 950\nuser_usec 50\n");
  clock_.Advance(500ms);
  node_.Sweep({MakeCpuModesCollector});
  const Sample<CpuModes> modes = Of(&Frame::cpu_modes, a_);
  EXPECT_EQ(modes.time, modes.user_ns == 50'000U ? WallNow() : Of(&Frame::cpu, a_).time);
}

TEST_F(Sampling, PressureIsReadUntilItsAveragesHaveFallen) {
  Write(a_, "io.pressure", "some avg10=0.00 avg60=0.00 avg300=0.01 total=0\n");
  Sweep(3);
  Write(a_, "io.pressure", "some avg10=0.00 avg60=0.00 avg300=0.00 total=0\n");
  Sweep();
  EXPECT_EQ(Of(&Frame::pressure, a_).io.value().some.avg300, 0);
  Sweep(3);
  node_.Set(a_, {.stalled_us = 5});
  Sweep();
  EXPECT_EQ(Of(&Frame::pressure, a_).io.value().some.total_ns, 5000);
}

TEST(AV1CgroupBeingRemoved, IsNoFaultWhileOnlySomeOfItsFoldersAreGone) {
  Node node(Version::kV1);
  node.context.has_runtime = true;
  const Target& target = node.AddContainer(node.AddPod("web"), "a").target;
  node.Sweep({MakePidsCollector});
  const ReadHook removed([&](absl::string_view path) {
    return absl::EndsWith(path, node.PathOf(target.cgroup, "pids.current")) ? ENODEV : 0;
  });
  EXPECT_EQ(node.Sweep({MakePidsCollector}).count, 0);
  EXPECT_FALSE(node.Get(&Frame::pids, target).threads);
}

TEST(BlockIoOfOldKernels, DoesNotRestBecauseThePodLeavesItsContainersOut) {
  Node node(Version::kV1);
  const Sandbox& pod = node.AddPod("web");
  const Target& target = node.AddContainer(pod, "a").target;
  for (const std::string& cgroup : {pod.pod.cgroup, target.cgroup}) {
    node.tree.Remove(node.PathOf(cgroup, "blkio.throttle.io_service_bytes_recursive"));
    node.Write(cgroup, "blkio.throttle.io_service_bytes", "8:0 Read 0\n");
  }
  for (int i = 0; i < 3; ++i) node.Sweep({MakeBlockIoCollector});
  node.Write(target.cgroup, "blkio.throttle.io_service_bytes", "8:0 Read 512\n");
  node.Sweep({MakeBlockIoCollector});
  EXPECT_EQ(node.Get(&Frame::block_io, target).devices.at(0).read_bytes, 512);
}

TEST_F(Sampling, ALimitThatCouldNotBeReadIsTriedAgain) {
  Write(a_, "memory.max", "4000\n");
  {
    const ReadHook failure(
        [](absl::string_view path) { return absl::EndsWith(path, "memory.max") ? ENOMEM : 0; });
    EXPECT_GT(Sweep().count, 0);
  }
  EXPECT_FALSE(Of(&Frame::memory, a_).limits.limit);
  Sweep();
  EXPECT_EQ(Of(&Frame::memory, a_).limits.limit, 4000);
}

TEST_F(Sampling, BetweenSweepsOnlyNewcomersAreRead) {
  Sweep();
  const WallTime swept_at = WallNow();
  clock_.Advance(100ms);
  const Container& newcomer = node_.AddContainer(pod_, "c", {.cpu_ns = 3000});
  node_.Publish();
  node_.Sweep({MakeCpuCollector}, Scope::kNewTargets);
  EXPECT_EQ(Of(&Frame::cpu, newcomer).usage_ns, 3000);
  EXPECT_FALSE(Of(&Frame::cpu, newcomer).nano_cores);
  EXPECT_EQ(Of(&Frame::cpu, a_).time, swept_at);
}

TEST_F(Sampling, PressureThatIsSwitchedOffIsAbsentAndNoFault) {
  const ReadHook switched_off(
      [](absl::string_view path) { return absl::EndsWith(path, ".pressure") ? EOPNOTSUPP : 0; });
  EXPECT_EQ(Sweep(40).count, 0);
  EXPECT_FALSE(node_.Has(&Frame::pressure, a_.target));
  EXPECT_EQ(Of(&Frame::memory, a_).time, WallNow());
}

TEST_F(Sampling, PressureThatIsSwitchedOffIsSeldomLookedFor) {
  Write(a_, "cpu.pressure", "");
  int reads = 0;
  const ReadHook switched_off([&](absl::string_view path) {
    const bool is_pressure = absl::EndsWith(path, ".pressure");
    reads += is_pressure && absl::StrContains(path, a_.target.cgroup + "/cpu");
    return is_pressure ? EOPNOTSUPP : 0;
  });
  Sweep(32);
  EXPECT_EQ(reads, 2);
}

TEST_F(Sampling, TheNodesUndefinedCpuPressureIsAbsent) {
  const std::string zeros = "avg10=0.00 avg60=0.00 avg300=0.00 total=0\n";
  node_.tree.Write("cgroup/cpu.pressure", "some " + zeros + "full " + zeros);
  Write(a_, "cpu.pressure", "some " + zeros + "full " + zeros);
  Sweep();
  EXPECT_FALSE(node_.Get(&Frame::pressure, node_.root).cpu.value().full);
  EXPECT_TRUE(Of(&Frame::pressure, a_).cpu.value().full);
}

TEST_F(Sampling, ALimitThatChangesWithoutAWriteShowsWithinFiveMinutes) {
  Write(a_, "memory.max", "4000\n");
  Sweep(3);
  node_.tree.Write("unwatched", "8000\n");
  node_.tree.Move("unwatched", node_.PathOf(a_.target.cgroup, "memory.max"));
  Sweep();
  ASSERT_EQ(Of(&Frame::memory, a_).limits.limit, 4000);
  clock_.Advance(5min);
  Sweep();
  EXPECT_EQ(Of(&Frame::memory, a_).limits.limit, 8000);
}

TEST_F(Sampling, WithoutAMemoryControllerOnlyTheContainersMemoryIsAbsent) {
  node_.tree.Write("cgroup/cgroup.controllers", "cpu pids\n");
  node_.tree.Write("proc/meminfo", "MemTotal: 10 kB\nCached: 2 kB\nAnonPages: 3 kB\n");
  node_.host.layout = *cgroups::Layout::Discover(node_.tree.Path("cgroup"), node_.host.proc_root);
  EXPECT_EQ(Sweep(2).count, 0);
  EXPECT_FALSE(node_.Has(&Frame::memory, a_.target));
  EXPECT_FALSE(node_.frame()->HasVanished(a_.target));
  EXPECT_EQ(Of(&Frame::cpu, a_).usage_ns, 900'000);
  EXPECT_EQ(node_.Get(&Frame::memory, node_.root).usage, 5 * 1024);
}

TEST_F(Sampling, TheV2RootCountsMemoryAsV1Does) {
  node_.tree.Remove("cgroup/memory.current");
  node_.tree.Write("cgroup/memory.stat", "anon 600\nfile 300\ninactive_file 100\n");
  node_.tree.Write("proc/meminfo",
                   "MemTotal: 4 kB\nMemFree: 2 kB\nCached: 1 kB\nAnonPages: 1 kB\n");
  EXPECT_EQ(Sweep().count, 0);
  const Memory memory = node_.Get(&Frame::memory, node_.root);
  EXPECT_EQ(memory.usage, 900);
  EXPECT_EQ(memory.WorkingSet(), 800);
  EXPECT_EQ(memory.Available(), 4096 - 800);
}

TEST_F(Sampling, AV2RootWithoutCpuFiguresHasThoseOfTheMachine) {
  node_.tree.Remove("cgroup/cpu.stat");
  node_.tree.Write("proc/stat", "cpu  60 0 40 500 7 0 0\n");
  Sweep();
  EXPECT_EQ(node_.Get(&Frame::cpu, node_.root).usage_ns, kBillion);
}

TEST_F(Sampling, ADropInTheNodesMemoryShowsWithTheTimeOfItsReading) {
  node_.Write("/", "memory.current", absl::StrCat(2048 * kMiB));
  Sweep(3);
  EXPECT_EQ(node_.Get(&Frame::memory, node_.root).Available(), 2048 * kMiB);
  node_.Write("/", "memory.current", absl::StrCat(4046 * kMiB));
  Sweep();
  EXPECT_EQ(node_.Get(&Frame::memory, node_.root).Available(), 50 * kMiB);
  EXPECT_EQ(node_.Get(&Frame::memory, node_.root).time, WallNow());
}

TEST_F(Sampling, StepsOfTheWallClockLeaveTheRateAsItIs) {
  uint64_t used = kBillion;
  node_.Set(a_, {.cpu_ns = used});
  Sweep();
  for (const Duration step : std::array<Duration, 4>{0s, 24h, -1h, 0s}) {
    clock_.StepWall(step);
    node_.Set(a_, {.cpu_ns = used += kBillion / 2});
    Sweep();
    EXPECT_EQ(Of(&Frame::cpu, a_).nano_cores, kBillion / 2);
    EXPECT_EQ(Of(&Frame::cpu, a_).time, WallNow());
    EXPECT_EQ(Of(&Frame::memory, b_).time, WallNow());
  }
}

TEST_F(Sampling, APodWithoutACgroupHasTheSumOfItsContainers) {
  pod_.pod.cgroup = "";
  Sweep();
  node_.Set(a_, {.cpu_ns = 1'000'000, .memory = 10 * kMiB});
  Sweep();
  EXPECT_EQ(node_.Get(&Frame::memory, pod_.pod).WorkingSet(), 60 * kMiB);
  EXPECT_EQ(node_.Get(&Frame::cpu, pod_.pod).usage_ns, 1'005'000);
  EXPECT_EQ(node_.Get(&Frame::cpu, pod_.pod).nano_cores, 100'000);
}

TEST_F(Sampling, ASumIsNoNewerThanItsOldestPart) {
  pod_.pod.cgroup = "";
  Sweep();
  Write(b_, "memory.current", "");
  Sweep(5);
  EXPECT_EQ(node_.Get(&Frame::memory, pod_.pod).time, Of(&Frame::memory, b_).time);
}

TEST_F(Sampling, ProcessesInALevelBelowTheContainerAreItsOwn) {
  node_.context.has_runtime = true;
  Write(a_, "cgroup.procs", "");
  node_.Write(a_.target.cgroup + "/container", "cgroup.procs", "42\n");
  node_.tree.Write("proc/42/stat", "42 (app) D 1\n");
  node_.tree.Write("proc/42/limits", "Max open files   1024   4096   files\n");
  node_.tree.Symlink("proc/42/fd/0", "/dev/null");
  node_.tree.Symlink("proc/42/fd/1", "socket:[77]");
  a_.target.pid = 42;
  node_.Sweep({MakePidsCollector, MakeTasksCollector});
  EXPECT_EQ(Of(&Frame::pids, a_).processes, 1);
  EXPECT_EQ(node_.Get(&Frame::pids, pod_.pod).processes, 0);
  const Tasks tasks = Of(&Frame::tasks, a_);
  EXPECT_EQ(tasks.uninterruptible, 1);
  EXPECT_EQ(tasks.running + tasks.sleeping + tasks.stopped, 0);
  EXPECT_EQ(tasks.open_files, 2);
  EXPECT_EQ(tasks.sockets, 1);
  EXPECT_EQ(tasks.open_files_limit, 1024);
  // CPU and memory cost no more than without that level.
  EXPECT_EQ(ReadsDuring(a_.id + "/container/",
                        [&] {
                          node_.Sweep({MakeCpuCollector, MakeMemoryCollector});
                        }),
            0);
}

TEST_F(Sampling, ProcessesThatCannotBeSeenAreNotCountedAsNone) {
  node_.context.has_runtime = true;
  Write(a_, "cgroup.procs", "");
  node_.Sweep({MakePidsCollector, MakeTasksCollector});
  EXPECT_FALSE(Of(&Frame::pids, a_).processes);
  EXPECT_FALSE(node_.Has(&Frame::tasks, a_.target));
}

TEST_F(Sampling, ChurnLeavesNoDescriptorWatchOrSampleBehind) {
  Sweep(3);
  const size_t descriptors = OpenDescriptors();
  const size_t watches = InotifyWatches();
  ASSERT_GT(watches, 0);
  for (int round = 0; round < 100; ++round) {
    const Sandbox& pod = node_.AddPod("job");
    const Container& container = node_.AddContainer(pod, "job");
    node_.Publish();
    Sweep();
    ASSERT_TRUE(node_.Has(&Frame::memory, container.target));
    node_.RemoveCgroup(pod.pod.cgroup);
    node_.Unlist(pod);
    node_.Publish();
    Sweep();
    ASSERT_EQ(node_.frame()->memory.FindLast(container.target.key), nullptr);
  }
  EXPECT_EQ(OpenDescriptors(), descriptors);
  EXPECT_EQ(InotifyWatches(), watches);
}

TEST_P(AnyNode, ASteadySweepAllocatesNoMoreForManyContainersThanForTwo) {
  std::vector<const Container*> containers = {&a_, &b_};
  uint64_t used = kBillion;
  const auto steady_allocations = [&] {
    node_.Publish();
    uint64_t allocations = 0;
    for (int sweep = 0; sweep < 3; ++sweep) {
      used += 1000;
      for (const Container* container : containers) node_.Set(*container, {used, used});
      clock_.Advance(1s);
      allocations = AllocationsDuring([&] {
        node_.Sweep({MakeCpuCollector, MakeMemoryCollector});
      });
    }
    return allocations;
  };
  const uint64_t for_two = steady_allocations();
  ASSERT_GT(for_two, 0) << "a new snapshot is allocated, so the count does not work";
  for (int i = 0; i < 20; ++i) {
    containers.push_back(&node_.AddContainer(node_.AddPod(absl::StrCat("pod", i)), "app"));
  }
  EXPECT_LE(steady_allocations(), for_two + 2);
}

class OomCounts : public Sampling {
 protected:
  std::vector<NamedValue> Tally() {
    node_.Publish();
    clock_.Advance(1s);
    node_.Sweep({MakeCpuCollector, MakeMemoryCollector, MakeOomKillsCollector});
    return node_.frame()->oom_kills->entries;
  }

  static std::vector<NamedValue> OfA(uint64_t count) { return {{"default", "web", "a", count}}; }
};

TEST_F(OomCounts, AKillIsCountedOnceThoughKernelAndRuntimeBothTellOfIt) {
  Write(a_, "memory.events", "oom 4\noom_kill 1\n");
  EXPECT_EQ(Tally(), OfA(1));
  a_.target.live = false;
  a_.oom_killed = true;
  EXPECT_EQ(Tally(), OfA(1));
}

TEST_F(OomCounts, KillsThatNoSweepSawAddUpOverRestartsAndOutliveThePod) {
  Container* attempt = &a_;
  for (uint64_t kills = 1; kills <= 3; ++kills) {
    node_.RemoveCgroup(attempt->target.cgroup);
    attempt->target.live = false;
    attempt->oom_killed = true;
    EXPECT_EQ(Tally(), OfA(kills));
    node_.Unlist(*attempt);
    attempt = &node_.AddContainer(pod_, "a");
  }
  node_.Unlist(pod_);
  clock_.Advance(5min);
  EXPECT_EQ(Tally(), OfA(3));
  clock_.Advance(6min);
  EXPECT_TRUE(Tally().empty());
}

TEST_F(OomCounts, WhatIsKeptIsBounded) {
  for (uint32_t i = 0; i < 4200; ++i) {
    Container killed{{.name = absl::StrCat("job", i)}, {.key = {100 + i, 100 + i}}};
    killed.oom_killed = true;
    node_.rest.ended.push_back(
        {std::make_shared<Sandbox>(pod_), std::make_shared<Container>(std::move(killed))});
  }
  EXPECT_EQ(Tally().size(), 4096);
}

class Networks : public Sampling {
 protected:
  static std::string Row(const std::string& name, uint64_t received) {
    return absl::StrCat(name, ": ", received, " 1 0 0 0 0 0 0 2 1 0 0 0 0 0 0\n");
  }

  // A process of `container` whose table is the file `network`.
  void Start(Container& container, uint64_t pid, const std::string& network) {
    container.target.pid = pid;
    node_.tree.Write(absl::StrCat("proc/", pid, "/cgroup"), "0::" + container.target.cgroup + "\n");
    node_.tree.HardLink(absl::StrCat("proc/", pid, "/net/dev"), network);
  }

  void WriteHost(const std::string& rows) {
    node_.tree.Write("proc/1/net/dev", rows);
    node_.tree.Write("proc/1/net/route", "ens5\t00000000\t0100000A\t0003\t0\t0\t100\t00000000\n");
  }

  Interface DefaultOf(const Target& target) {
    clock_.Advance(1s);
    node_.Sweep({MakeNetworkCollector});
    return node_.Get(&Frame::network, target).interfaces.front();
  }

  void ExpectToOutliveItsProcess() {
    node_.tree.Write("pod-network", Row("lo", 1) + Row("tunl0", 0) + Row("eth0", 100));
    Start(a_, 42, "pod-network");
    Start(b_, 43, "pod-network");
    EXPECT_EQ(DefaultOf(pod_.pod).received.bytes, 100);

    node_.tree.Remove("proc/42");
    node_.tree.Write("pod-network", Row("eth0", 200));
    EXPECT_EQ(DefaultOf(pod_.pod).received.bytes, 200);

    node_.tree.Write("proc/42/cgroup", "0::/system.slice/cron.service\n");
    node_.tree.Write("proc/42/net/dev", Row("eth0", 999'999));
    node_.tree.Write("pod-network", Row("eth0", 300));
    EXPECT_EQ(DefaultOf(pod_.pod).received.bytes, 300);
    EXPECT_EQ(node_.Get(&Frame::network, pod_.pod).time, WallNow());
  }
};

TEST_F(Networks, TheNodesDefaultInterfaceIsThatOfItsDefaultRoute) {
  WriteHost(Row("lo", 1) + Row("cali1", 20) + Row("ens5", 300));
  EXPECT_EQ(DefaultOf(node_.root), (Interface{"ens5", {300, 1}, {2, 1}}));
  EXPECT_EQ(node_.Get(&Frame::network, node_.root).interfaces.size(), 2);
}

TEST_F(Networks, PodsOnTheHostsNetworkGetOnlyItsUplinkFromOneRead) {
  std::string rows;
  for (int i = 0; i < 100; ++i) rows += Row(absl::StrCat("cali", i), 1);
  WriteHost(rows + Row("ens5", 300));
  std::vector<const Sandbox*> pods;
  for (int i = 0; i < 5; ++i) {
    Sandbox& pod = node_.AddPod(absl::StrCat("agent", i));
    pod.host_network = true;
    Start(node_.AddContainer(pod, "agent"), 50 + i, "proc/1/net/dev");
    pods.push_back(&pod);
  }
  EXPECT_EQ(ReadsDuring("/net/dev", [&] { node_.Sweep({MakeNetworkCollector}); }), 1);
  for (const Sandbox* pod : pods) {
    const Network network = node_.Get(&Frame::network, pod->pod);
    ASSERT_EQ(network.interfaces.size(), 1);
    EXPECT_EQ(network.interfaces[0].name, "ens5");
  }
}

TEST_F(Networks, CountersOutliveTheProcessThroughWhichTheyWereRead) { ExpectToOutliveItsProcess(); }

TEST_F(Networks, CountersOutliveTheirProcessAlsoWithNoDescriptorToKeep) {
  std::vector<procfs::DescriptorBudget::Permit> all;
  while (all.emplace_back(node_.budget.TryAcquire())) continue;
  ExpectToOutliveItsProcess();
}

TEST_F(Networks, AStoppedPodsNamespaceIsNotHeldOpen) {
  node_.tree.Write("pod-network", Row("eth0", 100));
  Start(a_, 42, "pod-network");
  const size_t descriptors = OpenDescriptors();
  DefaultOf(pod_.pod);
  pod_.pod.live = false;
  node_.Publish();
  node_.Sweep({MakeNetworkCollector}, Scope::kNewTargets);
  EXPECT_EQ(OpenDescriptors(), descriptors);
}

TEST_F(Networks, APodDecidesNeitherHowManyInterfacesAreKeptNorThatNamesRepeat) {
  std::string rows = Row("x\xfe", 1) + Row("x\xff", 2);
  for (int i = 0; i < 500; ++i) rows += Row(absl::StrCat("dummy", i), 1);
  node_.tree.Write("pod-network", rows + Row("eth0", 100));
  Start(a_, 42, "pod-network");
  EXPECT_EQ(DefaultOf(pod_.pod).name, "eth0");
  const Network network = node_.Get(&Frame::network, pod_.pod);
  EXPECT_LT(network.interfaces.size(), 100);
  EXPECT_EQ(network.interfaces[1].name, "x\uFFFD");
  EXPECT_EQ(network.interfaces[2].name, "dummy0");
}

}  // namespace
}  // namespace cristat::test
