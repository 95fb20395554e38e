// What the recorder finds in a row of frames, and what the next agent takes over.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "agent/history/recorder.h"
#include "agent/kube/event_limiter.h"
#include "agent/node/collectors/ending_log.h"
#include "agent/node/sampling/trend.h"
#include "tests/unit/test_node.h"

namespace cristat::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class Events : public testing::Test {
 protected:
  // Returns the kinds of the events of that many seconds.
  std::vector<std::string> Run(int seconds = 1) {
    node_.Publish();
    std::vector<std::string> kinds;
    for (; seconds > 0; --seconds) {
      clock_.Advance(1s);
      for (const Event& event : recorder_.Add(*node_.frame(), Instant::Now())) {
        kinds.push_back((last_ = event).kind.name());
      }
    }
    return kinds;
  }

  void UseMemory(uint64_t mebibytes, uint64_t oom_kills = 0, uint64_t active_cache = 0) {
    Samples<Memory> samples;
    const Memory memory{.usage = mebibytes * kMiB,
                        .active_file = active_cache * kMiB,
                        .inactive_file = 0,
                        .oom_kills = oom_kills,
                        .peak_usage = (oom_kills > 0 ? 100 : mebibytes) * kMiB,
                        .limits = {.limit = 100 * kMiB}};
    samples.Emplace(app_.target.key, Sample<Memory>{memory});
    samples.Emplace(node_.root.key,
                    Sample<Memory>{{.machine_oom_kills = oom_kills + other_kills_}, WallNow()});
    node_.store.Publish(&Frame::memory, std::move(samples));
  }

  void End(int code, const std::string& reason, WallTime at = WallNow()) {
    app_.state = Container::State::kExited;
    app_.target.live = false;
    app_.oom_killed = reason == "OOMKilled";
    app_.exit = {code, reason, at - 100s, at};
  }

  void List(const std::string& name, uint64_t pid) {
    node_.Put(&Frame::processes, app_.target, {{.largest = {{pid, name, pid * kMiB}}}, WallNow()});
  }

  Clock clock_;
  Node node_;
  Sandbox& pod_ = node_.AddPod("web");
  Container& app_ = node_.AddContainer(pod_, "app");
  std::vector<history::BlockHeader> blocks_;
  history::Recorder recorder_{
      {WallNow() + 1s, MonoNow() - 1min},
      [this](const history::PackedBlock& block) { blocks_.push_back(block.header); }};
  Event last_;
  uint64_t other_kills_ = 0;
};

TEST_F(Events, AnOomKillNamesWhatWasThereBeforeIt) {
  UseMemory(80);
  List("leak", 70);
  EXPECT_THAT(Run(), IsEmpty());
  UseMemory(2, /*oom_kills=*/1);
  List("sh", 1);
  EXPECT_THAT(Run(5), ElementsAre("oom-kill"));
  EXPECT_THAT(last_.message, HasSubstr("peaked at 100Mi of 100Mi; leak (PID 70) held 70Mi"));
  EXPECT_EQ(last_.Path(), "default/web/app");
}

TEST_F(Events, AKillBetweenTwoSamplesHasTheKernelsPeakAndNamesNobody) {
  UseMemory(1);
  List("sh", 1);
  Run();
  UseMemory(1, /*oom_kills=*/1);
  EXPECT_THAT(Run(), ElementsAre("oom-kill"));
  EXPECT_EQ(last_.message,
            "a process was killed for lack of memory; its memory peaked at 100Mi of 100Mi");
  EXPECT_THAT(last_.processes, IsEmpty());
}

class HookedEvents : public Events {
 protected:
  HookedEvents() { app_.id = std::string(64, 'a'); }

  void Report(EndingRecord record, const char* name = "", const std::string& below = "") {
    absl::string_view(name).copy(record.process_name, sizeof record.process_name);
    log_.Add(record, "/kubepods.slice/pod.slice/crio-" + app_.id + ".scope" + below,
             Instant::Now());
    node_.store.Publish(&Frame::endings, {log_.endings(), WallNow()});
  }

  void Total(uint64_t kills) {
    Sample<OomKills> totals;
    totals.containers = {{app_.id, kills}};
    node_.store.Publish(&Frame::oom_kills, std::move(totals));
  }

  static EndingRecord Killed(EndingKind kind, uint32_t pid, uint64_t mebibytes, int levels = 0) {
    return {.bytes = mebibytes * kMiB,
            .kills = 1,
            .pid = pid,
            .kind = static_cast<uint8_t>(kind),
            .has_bytes = 1,
            .levels_to_limit = levels};
  }

  EndingLog log_{/*has_runtime=*/true};
};

TEST_F(HookedEvents, AKillWaitsASecondForItsVictim) {
  Report({.kind = kKilledBySignal, .signal = 15});
  UseMemory(1);
  Run();
  UseMemory(1, /*oom_kills=*/1);
  EXPECT_THAT(Run(), IsEmpty());
  Report(Killed(kChosenAsVictim, 812, 90, /*levels=*/2), "d\xff", "/container");
  EXPECT_THAT(Run(), ElementsAre("oom-kill"));
  EXPECT_THAT(last_.message,
              HasSubstr("d\uFFFD (PID 812) was killed for lack of memory at the pod's limit"));
  // One whose record was lost is told all the same, and not as the earlier one.
  UseMemory(1, /*oom_kills=*/2);
  Total(2);
  EXPECT_THAT(Run(2), ElementsAre("oom-kill"));
  EXPECT_THAT(last_.processes, IsEmpty());
}

TEST_F(HookedEvents, AKillWaitsForACollectorThatHasStalledButNotForEver) {
  Report({.kind = kKilledBySignal, .signal = 15});
  UseMemory(1);
  Run();
  UseMemory(1, /*oom_kills=*/1);
  EXPECT_THAT(Run(10), IsEmpty());
  Report(Killed(kChosenAsVictim, 7, 90), "dd");
  Total(1);
  EXPECT_THAT(Run(), ElementsAre("oom-kill"));
  EXPECT_THAT(last_.message, HasSubstr("dd (PID 7) was"));
  UseMemory(1, /*oom_kills=*/2);
  EXPECT_THAT(Run(20), IsEmpty());
  EXPECT_THAT(Run(), ElementsAre("oom-kill"));
  EXPECT_THAT(last_.processes, IsEmpty());
}

TEST_F(HookedEvents, AVictimWhoseKillWasNeverCountedIsNotNamedForALaterOne) {
  const auto sample = [this](uint64_t kills) {
    node_.Put(&Frame::memory, app_.target, {{.oom_kills = kills}, WallNow()});
  };
  Report(Killed(kChosenAsVictim, 5, 90), "nested", "/inner");
  Run(3);
  sample(0);
  Run();
  Report(Killed(kChosenAsVictim, 7, 90), "dd");
  sample(1);
  EXPECT_THAT(Run(), ElementsAre("oom-kill"));
  EXPECT_THAT(last_.message, HasSubstr("dd (PID 7) was"));
}

TEST_F(HookedEvents, OnAKernelWhoseHookNamesNobodyTheLargestThatDiedIsTheVictim) {
  UseMemory(1);
  Run();
  Report(Killed(kDiedAsVictim, 1, 2), "sh");
  Report(Killed(kDiedAsVictim, 7, 90), "dd");
  UseMemory(1, /*oom_kills=*/1);
  EXPECT_THAT(Run(), ElementsAre("oom-kill"));
  EXPECT_THAT(last_.message, HasSubstr("dd (PID 7) was killed for lack of memory; dd held 90Mi"));
  EXPECT_EQ(last_.processes.size(), 1U);
}

TEST_F(HookedEvents, AKillThatNeitherASampleNorTheRuntimeShowsIsCounted) {
  UseMemory(1);
  Run();
  Report(Killed(kChosenAsVictim, 7, 90, kNoLimitReached), "dd");
  Report({.cpu_ns = 640'000'000, .kind = kCgroupRemoved, .has_cpu = 1}, "", "/container");
  Report({.cpu_ns = 100'000'000, .bytes = 91 * kMiB, .has_cpu = 1, .has_bytes = 1});
  Report({.pid = 7, .kind = kKilledBySignal, .signal = 9});
  app_.target.pid = 0;
  End(137, "Error");
  EXPECT_THAT(Run(3), ElementsAre("oom-kill", "exit"));
  EXPECT_THAT(last_.message, HasSubstr("it used 640ms of CPU; its memory peaked at 91Mi"));
}

TEST_F(Events, AnOldKillIsNotTheReasonOfAnExit) {
  UseMemory(1, /*oom_kills=*/1);
  Run(10);
  End(137, "OOMKilled");
  EXPECT_THAT(Run(5), ElementsAre("exit"));
  EXPECT_THAT(last_.message, HasSubstr("137 (Error)"));
  EXPECT_THAT(last_.details,
              testing::Contains(testing::Pair(OpenEnum(EventDetail::kRuntimeReason), "OOMKilled")));
}

TEST_F(Events, AKillIsTheReasonOfAnExitThatTheRuntimeTellsOfLate) {
  UseMemory(1, /*oom_kills=*/1);
  const WallTime died_at = WallNow();
  Run(20);
  UseMemory(1, /*oom_kills=*/1);
  End(137, "OOMKilled", died_at);
  EXPECT_THAT(Run(5), ElementsAre("exit"));
  EXPECT_THAT(last_.message, HasSubstr("137 (OOMKilled)"));
}

TEST_F(Events, ALastKillThatOnlyTheMachineHasCountedIsTheReasonOfAnExit) {
  UseMemory(1, /*oom_kills=*/1);
  Run(10);
  other_kills_ = 1;
  UseMemory(1, /*oom_kills=*/1);
  End(137, "OOMKilled");
  EXPECT_THAT(Run(5), ElementsAre("exit"));
  EXPECT_THAT(last_.message, HasSubstr("137 (OOMKilled)"));
}

TEST_F(Events, PageCacheIsNotNearTheLimit) {
  UseMemory(99, /*oom_kills=*/0, /*active_cache=*/90);
  EXPECT_THAT(Run(3), IsEmpty());
}

TEST_F(Events, AYoungContainersThrottlingIsOfItsOwnLife) {
  app_.created_at = WallNow();
  node_.Put(
      &Frame::cpu, app_.target,
      {{.throttled_periods = 15, .recent_throttled_ratio = 0.86, .limits = {10'000, 100'000}}});
  EXPECT_THAT(Run(3), ElementsAre("throttled"));
  EXPECT_THAT(last_.message, HasSubstr("86% of the periods of the last 2s"));
}

TEST(HighWater, LeavesOutOnlyTheCacheThatWasSurelyThere) {
  HighWater mark;
  EXPECT_EQ(mark.Add(10, 5, 1000), 10) << "nothing is known of the time before";
  EXPECT_EQ(mark.Add(55, 50, 1000), 50);
  EXPECT_EQ(mark.Add(95, 90, 1000), 50) << "cache that grows is no need";
  EXPECT_EQ(mark.Add(300, 90, 1000), 210) << "a spike on top of the cache";
  EXPECT_EQ(mark.Add(300, 0, 1000), 300) << "a spike may now hide below the mark";
  EXPECT_EQ(mark.Add(990, 900, 1000), 990);
  EXPECT_EQ(mark.Add(1000, 900, 1000), 1000) << "at the limit a spike leaves no mark";
}

TEST_F(Events, AKillFromBeforeTheAgentIsNewsOnlyIfTheLastAgentMissedIt) {
  UseMemory(2, /*oom_kills=*/3);
  auto carryover = std::make_shared<Carryover>(Carryover{.time = WallNow()});
  EXPECT_THAT(
      history::Recorder({WallNow() + 1s, MonoNow()}, nullptr).Add(*node_.frame(), Instant::Now()),
      IsEmpty());
  carryover->lifetime_peaks = {{app_.id, kMiB}};
  carryover->reported_oom_kills = {{app_.id, 1}};
  recorder_.Inherit(carryover);
  EXPECT_THAT(Run(3), ElementsAre("oom-kill"));
  EXPECT_THAT(last_.message, HasSubstr("2 processes"));
}

TEST_F(Events, AnEpisodeIsOneEventUntilItHasBeenOverForAMinute) {
  UseMemory(95);
  EXPECT_THAT(Run(100), ElementsAre("near-limit"));
  for (const uint64_t mebibytes : {10, 95, 85, 85, 95}) {
    UseMemory(mebibytes);
    EXPECT_THAT(Run(50), IsEmpty()) << mebibytes;
  }
  UseMemory(10);
  Run(61);
  UseMemory(95);
  EXPECT_THAT(Run(), ElementsAre("near-limit"));
}

TEST_F(Events, ThrottlingIsNotReportedAgainAsPressure) {
  node_.Put(&Frame::pressure, app_.target,
            {{.cpu = Pressure{.ratio = 0.9}, .io = Pressure{.ratio = 0.3}}});
  node_.Put(
      &Frame::cpu, app_.target,
      {{.throttled_periods = 50, .recent_throttled_ratio = 0.75, .limits = {10'000, 100'000}}});
  EXPECT_THAT(Run(1), ElementsAre("pressure"));
  EXPECT_THAT(last_.message, HasSubstr("io in 30%"));
  EXPECT_THAT(Run(10), ElementsAre("throttled"));
}

TEST_F(Events, APodNearsItsLimitOfPids) {
  node_.Put(&Frame::pids, pod_.pod, {{.threads = 95, .thread_limit = 100}});
  EXPECT_THAT(Run(2), ElementsAre("near-limit"));
  EXPECT_THAT(last_.message, HasSubstr("95 of 100 PIDs"));
}

TEST_F(Events, AnExitHasThePeakOfTheWholeLife) {
  UseMemory(70);
  Run();
  UseMemory(5);
  Run(100);
  End(3, "Error");
  EXPECT_THAT(Run(5), ElementsAre("exit"));
  EXPECT_EQ(last_.message, "ended with code 3 (Error) after 1m40s; its highest sample was 70Mi");
}

TEST_F(Events, BlocksAreShortAndSpanNoMinuteAndNoStepBack) {
  Run(70);
  clock_.StepWall(-30s);
  EXPECT_THAT(Run(70), ElementsAre("clock-step"));
  recorder_.Flush();
  Duration recorded{};
  for (const history::BlockHeader& block : blocks_) {
    EXPECT_LE(block.last_time - block.first_time, 3s);
    EXPECT_EQ(Floor(block.first_time, 1min), Floor(block.last_time, 1min));
    recorded += block.last_time + 1s - block.first_time;
  }
  EXPECT_EQ(recorded, 140s);
}

TEST_F(Events, OomTotalsGoOnWhetherTheCarryoverComesEarlyOrLate) {
  auto carryover = std::make_shared<Carryover>(Carryover{.time = WallNow()});
  carryover->oom_kills = {{{{"default", "web", "app", 5}}}, {{app_.id, 1}}};
  for (const bool is_late : {false, true}) {
    Node node;
    Container& app = node.AddContainer(node.AddPod("web"), "app");
    app.id = app_.id;
    node.Publish();
    node.Put(&Frame::memory, app.target, {{.oom_kills = 2}});
    if (is_late) node.Sweep({MakeOomKillsCollector});
    node.store.Inherit(carryover);
    node.Sweep({MakeOomKillsCollector});
    EXPECT_EQ(node.frame()->oom_kills->entries.at(0).value, 6) << is_late;
  }
}

TEST(Processes, WhoFillsAVolumeInMemoryIsFoundByAllOutput) {
  const auto culprit = [](uint64_t disk_rate) {
    const std::vector<Process> processes = {
        {.name = "disk", .write_rate = disk_rate, .output_rate = disk_rate},
        {.name = "memory", .write_rate = 0, .output_rate = 50 * kMiB}};
    return Leader(processes, FillingRate(processes))->name;
  };
  EXPECT_EQ(culprit(24 << 10), "memory");
  EXPECT_EQ(culprit(2 * kMiB), "disk");
}

TEST(EventLimiter, AnObjectGetsABurstAndThenATrickle) {
  kube::EventLimiter limiter;
  const auto allowed = [&](const char* object, Duration after) {
    int count = 0;
    while (limiter.Allows(object, MonoTime() + 1h + after)) ++count;
    return count;
  };
  EXPECT_EQ(allowed("a", 0s), 25);
  EXPECT_EQ(allowed("b", 0s) + allowed("c", 0s) + allowed("d", 0s) + allowed("e", 0s), 75);
  EXPECT_EQ(allowed("a", 4min), 0);
  EXPECT_EQ(allowed("a", 5min), 1);
}

}  // namespace
}  // namespace cristat::test
