// From a recording to a profile, and from that to the amounts that a container needs.

#include "agent/history/advice/policy.h"

#include <gmock/gmock.h>

#include <random>

#include "absl/strings/str_cat.h"
#include "agent/base/time/times.h"
#include "agent/history/profiles/profiler.h"
#include "agent/history/wire/profile_messages.h"
#include "tests/unit/made_up_profile.h"

namespace cristat::test::advising {
namespace {

using enum Figure;
using advice::Amounts;

TEST(Policy, ALimitThatHeldItBackIsRaised) {
  Profile throttled = Oversized();
  throttled.settings.cpu_request = 0.05;
  throttled.settings.cpu_limit = throttled.steady.throttling_limit = 0.2;
  throttled.steady.periods = 100;
  throttled.steady.throttled_periods = 90;
  throttled.steady.periods_by_limit[0.2] = {100, 90};
  EXPECT_EQ(advice::AdviseCpu(throttled, throttled.settings, {}).advised, (Amounts{0.225, 0.3}));

  Profile killed = Oversized();
  killed.oom_kills = 1;
  killed.killing_limit = 1024 * kMebibyte;
  EXPECT_EQ(advice::AdviseMemory(killed, killed.settings, {}).advised,
            (Amounts{1024 * kMebibyte, 1280 * kMebibyte}));
  killed.settings.memory_limit = 2048 * kMebibyte;
  EXPECT_EQ(advice::AdviseMemory(killed, killed.settings, {}).advised,
            (Amounts{1024 * kMebibyte, 2048 * kMebibyte}));
}

TEST(Policy, WhatWasHeldBackNeverShrinksAndNoAdviceIsInvalid) {
  std::mt19937 random(5);
  const auto amount = [&](double unit) { return unit * static_cast<double>(1 + random() % 400); };
  const auto settings = [&](double unit) {
    const double request = amount(unit);
    const Value limit =
        random() % 3 == 0 ? Value() : request + (random() % 2 == 0 ? 0 : amount(unit));
    return Amounts{!limit && random() % 2 == 0 ? Value() : request, limit};
  };
  for (int round = 0; round < 5000; ++round) {
    const Amounts cpu = settings(1.0 / 128);
    const Amounts memory = settings(kMebibyte);
    Profile profile{.start_up = Even(amount(0.01), amount(kMebibyte), 120),
                    .steady = Even(amount(0.001), amount(kMebibyte / 4), random() % 1000),
                    .oom_kills = random() % 4 / 3,
                    .settings = {cpu.request, cpu.limit, memory.request, memory.limit}};
    if (profile.oom_kills > 0 && random() % 2 == 0) profile.killing_limit = amount(kMebibyte);
    for (Phase* phase : {&profile.start_up, &profile.steady}) {
      phase->periods = 1000;
      if (random() % 4 == 0) phase->throttled_periods = amount(1);
      if (phase->throttled_periods == 0) continue;
      phase->throttling_limit = amount(0.01);
      phase->periods_by_limit[*phase->throttling_limit] = {phase->periods,
                                                           phase->throttled_periods};
    }
    profile.pods = 1;
    if (random() % 4 > 0) {
      profile.high_water = amount(kMebibyte);
      profile.high_water_seconds = profile.start_up.seconds + profile.steady.seconds;
    }
    const bool is_pinned = random() % 4 == 0;
    const bool was_held_back = profile.oom_kills > 0 || profile.steady.throttled_periods >= 100;
    const Amounts new_cpu = advice::AdviseCpu(profile, profile.settings, {is_pinned}).advised;
    const Amounts new_memory = advice::AdviseMemory(profile, profile.settings, {is_pinned}).advised;
    SCOPED_TRACE(round);
    for (const auto& [today, advised] : {std::pair(cpu, new_cpu), {memory, new_memory}}) {
      ASSERT_EQ(advised.limit.has_value(), today.limit.has_value());
      ASSERT_TRUE(!advised.limit || advised.request <= advised.limit);
      ASSERT_TRUE(!was_held_back ||
                  (advised.request >= today.request && advised.limit >= today.limit));
      ASSERT_TRUE(!is_pinned || !today.request || advised.request == today.request);
      ASSERT_TRUE(today.request == today.limit || advised.limit >= today.limit);
      ASSERT_TRUE(is_pinned || !today.limit || today.request != today.limit ||
                  advised.request == advised.limit);
    }
    ASSERT_TRUE(new_cpu.limit >= std::min(cpu.limit, profile.steady.throttling_limit));
    ASSERT_TRUE(new_memory.limit >=
                std::min(memory.limit, Value(profile.high_water.value_or(INFINITY))));
    ASSERT_TRUE(profile.start_up.throttled_periods == 0 || new_cpu.limit >= cpu.limit);
    ASSERT_TRUE(!memory.limit || new_memory.limit > profile.start_up.memory_peak);
  }
}

TEST(Policy, AnUnknownRequestIsNotLoweredAfterThrottling) {
  Profile profile = Oversized();
  profile.settings.memory_request.reset();
  profile.settings.is_memory_request_known = false;
  profile.steady.throttled_periods = 50;
  profile.steady.periods = 1000;
  EXPECT_EQ(advice::AdviseMemory(profile, profile.settings, {}).advised,
            (Amounts{std::nullopt, 1024 * kMebibyte}));
}

TEST(Policy, StartUpIsToldApartInSecondsAndInSummaries) {
  const auto slow_start = [](int64_t age, Figures& figures) {
    if (age < 100) figures.Set(kCpu, 1.0);
    if (age < 100) figures.Set(kWorkingSet, 400 * kMebibyte);
    figures.Set(kCpuLimit, 1.0);
    figures.Set(kPeriods, 10.0 * static_cast<double>(age));
    figures.Set(kThrottledPeriods, 10.0 * static_cast<double>(std::min<int64_t>(age, 100)));
  };
  const MadeUpRecording recording({{.first = 30, .shape = slow_start}}, 1261);
  history::Reader reader = recording.Open();
  for (const Duration length : {Duration(20min), kDay}) {
    const Profile profile =
        history::ReadProfiles(reader, {{kMidnight, kMidnight + length}, {}, 2min})
            .value()
            .at(Web());
    EXPECT_EQ(profile.start_up.seconds, length == kDay ? 270 : 120);
    EXPECT_EQ(profile.start_up.memory_peak, 400 * kMebibyte);
    EXPECT_EQ(profile.start_up.throttled_periods, 1000);
    EXPECT_EQ(profile.steady.throttled_periods, 0);
    EXPECT_EQ(profile.steady.cpu_peak, 0.1);
    EXPECT_EQ(advice::AdviseCpu(profile, {1, 1}, {}).advised, (Amounts{1, 1}));
    EXPECT_EQ(advice::AdviseCpu(profile, {0.5, 1}, {}).advised, (Amounts{0.115, 1}));
  }
}

TEST(Policy, AContainerThatDiesBeforeItsFirstSecondIsStillRaised) {
  const MadeUpRecording recording({}, 60, {MadeUpPod().OomKill(5, 64 * kMebibyte)});
  history::Reader reader = recording.Open();
  const Profile profile = history::ReadProfiles(reader, {}).value().at(Web());
  EXPECT_EQ(advice::AdviseMemory(profile, profile.settings, {}).advised,
            (Amounts{64 * kMebibyte, 80 * kMebibyte}));
  EXPECT_EQ(advice::AdviseCpu(profile, profile.settings, {}).advised, Amounts());
}

TEST(Policy, ThrottlingThatEndsInARestartIsNoStartUp) {
  const auto burst = [](int64_t age, Figures& figures) {
    figures.Set(kPeriods, 10.0 * static_cast<double>(age));
    figures.Set(kThrottledPeriods, static_cast<double>(std::max<int64_t>(age - 620, 0)));
  };
  const MadeUpRecording recording({{.end = 800, .shape = burst}, {.first = 805}}, 1801);
  history::Reader reader = recording.Open();
  const Profile profile = history::ReadProfiles(reader, {{}, {}, 1min}).value().at(Web());
  EXPECT_EQ(profile.steady.throttled_periods, 179);
}

TEST(Policy, AKillFarBelowTheLimitRaisesNothing) {
  Event kill = MadeUpPod().OomKill(5, 8192 * kMebibyte);
  kill.figures.emplace_back(EventFigure::kWorkingSet, 100 * kMebibyte);
  const MadeUpRecording recording({{}}, 60, {kill});
  history::Reader reader = recording.Open();
  const ResourceSettings today{{}, {}, 512 * kMebibyte, 8192 * kMebibyte};
  EXPECT_EQ(
      advice::AdviseMemory(history::ReadProfiles(reader, {}).value().at(Web()), today, {}).advised,
      (Amounts{today.memory_request, today.memory_limit}));
  EXPECT_EQ(advice::AdviseMemory({.oom_kills = 1}, today, {}).advised.limit, 10240 * kMebibyte);
}

TEST(Policy, AShortJobKeepsItsLimitAndAGuaranteedPodItsClass) {
  const ResourceSettings tied{1, 1, 1024 * kMebibyte, 1024 * kMebibyte};
  EXPECT_EQ(advice::AdviseMemory({.start_up = Even(0.1, kMebibyte, 4)}, tied, {}).advised,
            (Amounts{tied.memory_limit, tied.memory_limit}));
  const ResourceSettings unseen{1, 1, {}, 1024 * kMebibyte, false};
  EXPECT_EQ(advice::AdviseMemory(Oversized(), unseen, {}).advised,
            (Amounts{125 * kMebibyte, 125 * kMebibyte}));
}

constexpr ResourceSettings kTied{1, 1, 512 * kMebibyte, 512 * kMebibyte};

Profile ProfileOf(const MadeUpRecording& recording, Duration length, Duration start_up = {}) {
  history::Reader reader = recording.Open();
  const WallTime end = reader.FindExtent()->all.until;
  const Profile profile =
      history::ReadProfiles(reader, {{end - length, end}, {}, start_up}).value().at(Web());
  query::v1::Profile message;
  query::Encode(Web(), profile, message);
  return query::Decode(message).second;
}

TEST(Policy, ALimitOfMemoryComesDownNoFurtherThanTheKernelsPeak) {
  const auto spike = [](int64_t age, Figures& figures) {
    figures.Set(kMemoryHighWater, (age < 400 ? 100 : 300) * kMebibyte);
  };
  const auto calm = [](int64_t, Figures& figures) {
    figures.Set(kMemoryHighWater, 100 * kMebibyte);
  };
  // The restart comes in the same five minutes as the spike.
  const MadeUpRecording recording({{.end = 450, .shape = spike}, {.first = 451, .shape = calm}},
                                  1000);
  const MadeUpRecording partly({{.end = 450}, {.first = 451, .shape = calm}}, 1000);
  const MadeUpRecording job({{.shape = calm, .kind = "Job"}}, 1000);
  for (const Duration length : {Duration(20min), kDay}) {
    EXPECT_EQ(advice::AdviseMemory(ProfileOf(recording, length), kTied, {}).advised,
              (Amounts{375 * kMebibyte, 375 * kMebibyte}));
    const advice::Recommendation unmarked =
        advice::AdviseMemory(ProfileOf(partly, length), kTied, {});
    EXPECT_EQ(unmarked.advised.limit, kTied.memory_limit);
    EXPECT_THAT(unmarked.reason, testing::HasSubstr("the kernel's peak is not known"));
  }
  history::Reader reader = job.Open();
  const Profiles of_job = history::ReadProfiles(reader, {{kMidnight, kMidnight + 1000s}}).value();
  EXPECT_EQ(advice::AdviseMemory(of_job.begin()->second, kTied, {}).advised.limit,
            kTied.memory_limit);
}

TEST(Policy, AHeapThatFollowsTheLimitKeepsIt) {
  const auto calm = [](int64_t, Figures& figures) {
    figures.Set(kMemoryHighWater, 100 * kMebibyte);
  };
  for (const auto& [process, advised] :
       {std::pair("nginx", 125), {"java", 512}, {"node-MainThread", 512}}) {
    const MadeUpRecording recording({{.shape = calm, .process = process}}, 400);
    EXPECT_EQ(advice::AdviseMemory(ProfileOf(recording, kDay), kTied, {}).advised.limit,
              advised * kMebibyte);
  }
}

TEST(Policy, PageCacheNeitherRaisesNorLosesItsRoom) {
  for (const Figure figure : {kUnreclaimable, kRss}) {
    const auto cached = [&](int64_t, Figures& figures) {
      figures.Set(kWorkingSet, 190 * kMebibyte);
      figures.Set(figure, 10 * kMebibyte);
      figures.Set(kMemoryHighWater, 10 * kMebibyte);
    };
    const Profile profile = ProfileOf(MadeUpRecording({{.shape = cached}}, 400), kDay);
    for (const double request : {50, 200}) {
      EXPECT_EQ(
          advice::AdviseMemory(profile, {{}, {}, request * kMebibyte, 200 * kMebibyte}, {}).advised,
          (Amounts{request * kMebibyte, 200 * kMebibyte}));
    }
    EXPECT_EQ(advice::AdviseMemory(profile, {{}, {}, {}, 200 * kMebibyte, false}, {}).advised,
              (Amounts{200 * kMebibyte, 200 * kMebibyte}));
    EXPECT_EQ(advice::AdviseMemory(profile, kTied, {}).advised.limit, 238 * kMebibyte);
  }
}

TEST(Policy, EachLimitOfCpuIsJudgedByItsOwnThrottling) {
  const auto under = [](double limit, double throttled_share) {
    return [=](int64_t age, Figures& figures) {
      figures.Set(kCpuLimit, limit);
      figures.Set(kPeriods, 10.0 * static_cast<double>(age));
      figures.Set(kThrottledPeriods, std::floor(10 * throttled_share * static_cast<double>(age)));
    };
  };
  for (const auto& [share, advised] : {std::pair(0.01, 0.3), {0.2, 0.45}}) {
    const MadeUpRecording recording(
        {{.end = 700, .shape = under(0.2, 0.9)}, {.first = 701, .shape = under(0.3, share)}}, 1600);
    for (const Duration length : {Duration(30min), kDay}) {
      EXPECT_EQ(advice::AdviseCpu(ProfileOf(recording, length), {0.1, 0.3}, {}).advised.limit,
                advised);
    }
  }
}

TEST(Policy, SlightThrottlingDoesNotHoldMemoryBack) {
  Profile profile = Oversized();
  profile.steady.periods = 1000;
  profile.steady.throttled_periods = 9;
  profile.steady.throttling_limit = 1;
  EXPECT_EQ(advice::AdviseMemory(profile, kTied, {}).advised.limit, 125 * kMebibyte);
  EXPECT_EQ(advice::AdviseCpu(profile, kTied, {}).advised.limit, kTied.cpu_limit);
}

TEST(Policy, NothingShrinksWhileAGapMayHideAKill) {
  const auto having = [](Figure figure, double value) {
    return [=](int64_t, Figures& figures) { figures.Set(figure, value); };
  };
  const auto killed_in_gap = [](int64_t age, Figures& figures) {
    figures.Set(kOomKills, age > 450 ? 1 : 0);
  };
  const MadeUpPod stays;
  const MadeUpPod leaves{.suffix = "2", .end = 420};
  Event exit = leaves.OomKill(520, 0);
  exit.kind = EventKind::kExit;
  struct Case {
    const char* name;
    std::vector<MadeUpPod> pods;
    bool shrinks;
    std::pair<int64_t, int64_t> gap = {400, 510};
    std::vector<Event> events;
  };
  const Case cases[] = {
      {"it lives through the gap", {stays}, true},
      {"a pod goes in the gap", {stays, leaves}, false},
      {"the gap spans two summaries", {stays, {.suffix = "2", .end = 570}}, false, {560, 640}},
      {"the gap spans whole summaries", {stays, leaves}, false, {300, 900}},
      {"an ordinary restart", {stays, leaves}, true, {410, 440}},
      {"its exit is known", {stays, leaves}, true, {400, 510}, {exit}},
      {"one restart", {{.end = 420}, {.first = 430, .shape = having(kRestarts, 1)}}, true},
      {"a pod of the same name", {{.end = 420}, {.first = 430}}, false},
      {"restarts from long ago",
       {{.first = -90'000, .shape = having(kRestarts, 2)}},
       true,
       {0, 100}},
      {"two restarts", {{.end = 420}, {.first = 430, .shape = having(kRestarts, 2)}}, false},
      {"two restarts and a back-off",
       {{.end = 420}, {.first = 530, .shape = having(kRestarts, 2)}},
       false},
      {"a back-off on both sides",
       {{.end = 390}, {.first = 1260, .shape = having(kRestarts, 2)}},
       false,
       {400, 1190}},
      {"the event is lost", {{.shape = killed_in_gap}}, false},
      {"a kill before the recording", {{.shape = having(kOomKills, 1)}}, false, {}},
      {"a pod goes long after", {stays, {.suffix = "2", .end = 1000}}, true}};
  for (const Case& c : cases) {
    const MadeUpRecording recording(c.pods, 1600, c.events, c.gap);
    for (const Duration length : {Duration(1599s), kDay}) {
      const Profile profile = ProfileOf(recording, length);
      EXPECT_EQ(advice::AdviseMemory(profile, {{}, {}, 512 * kMebibyte}, {}).advised.request <
                    512 * kMebibyte,
                c.shrinks)
          << c.name << ", " << length;
      EXPECT_EQ(advice::AdviseCpu(profile, {1}, {}).advised.request < 1, c.shrinks) << c.name;
    }
  }
}

TEST(Policy, TheTimeThatIsGivenForAGapIsPastItsSummary) {
  const MadeUpRecording recording({{}, {.suffix = "2", .end = 420}}, 1600, {}, {400, 510});
  EXPECT_THAT(advice::AdviseCpu(ProfileOf(recording, kDay), {1}, {}).reason,
              testing::HasSubstr(TimeWithZoneText(kMidnight + 600s)));
}

TEST(Policy, AKillFarAboveTheKernelsPeakRaisesNothing) {
  for (const auto& [peak, advised] : {std::pair(200, 512), {511, 640}}) {
    Event kill = MadeUpPod().OomKill(5, 512 * kMebibyte);
    kill.figures.emplace_back(EventFigure::kMemoryPeak, peak * kMebibyte);
    EXPECT_EQ(advice::AdviseMemory(ProfileOf(MadeUpRecording({{}}, 60, {kill}), kDay), kTied, {})
                  .advised.limit,
              advised * kMebibyte);
  }
}

TEST(Policy, FinishedPodsMakeWayAtTheLimit) {
  std::vector<MadeUpPod> pods = {{}};
  for (int64_t i = 0; i < 4; ++i) {
    pods.push_back({.deployment = absl::StrCat("build", i),
                    .first = 400 * i,
                    .end = 400 * i + 9,
                    .kind = "Job"});
  }
  const MadeUpRecording recording(pods, 1300, {pods[1].OomKill(5, kMebibyte)});
  history::Reader reader = recording.Open();
  const TimeRange range{kMidnight, kMidnight + 30min};
  EXPECT_TRUE(history::ReadProfiles(reader, {range, {}, 0s, 2}).value().contains(Web()));
  EXPECT_TRUE(absl::IsOutOfRange(history::ReadProfiles(reader, {range, {}, 0s, 1}).status()));
}

}  // namespace
}  // namespace cristat::test::advising
