// From a recording to the advice, and to each of its formats.

#include <gmock/gmock.h>
#include <rapidjson/document.h>
#include <yaml-cpp/yaml.h>

#include <random>

#include "absl/strings/str_cat.h"
#include "agent/model/profiler.h"
#include "agent/recommend/formats.h"
#include "tests/unit/made_up_past.h"

namespace cristat::test::advice {
namespace {

using enum Figure;
using recommend::Amounts;
using testing::HasSubstr;

constexpr UnixNanos kDay = 24 * 60 * kMinute;

ProfileKey Web() { return {"shop", "Deployment", "web", "app"}; }

Phase Even(double cores, double bytes, uint64_t seconds) {
  Phase phase{.seconds = seconds, .cpu_peak = cores, .memory_peak = bytes};
  for (Histogram* of_cpu : {&phase.cpu_seconds, &phase.cpu_means}) {
    of_cpu->Add(cores / InfoOf(kCpu).unit, seconds);
  }
  for (Histogram* of_memory : {&phase.memory_seconds, &phase.memory_peaks}) {
    of_memory->Add(bytes / InfoOf(kWorkingSet).unit, seconds);
  }
  return phase;
}

// Three pods have each used 200m and 100 MiB for a day.
Profile Oversized() {
  return {.steady = Even(0.2, 100 * kMebibyte, 86'400),
          .spans = {{kMidnight, kMidnight + kDay - kSecond}},
          .settings = {1, 2, 512 * kMebibyte, 1024 * kMebibyte},
          .pods = 3};
}

recommend::Report ReportOn(const Profiles& profiles, const PodTemplates& templates = {}) {
  recommend::Report report{.min_history = kDay};
  recommend::Advise(profiles, templates, report);
  return report;
}

recommend::ContainerAdvice AdviceOn(const Profile& profile, const PodTemplates& templates = {}) {
  return ReportOn({{Web(), profile}}, templates).containers.at(0);
}

TEST(Recommend, AnOversizedContainerFreesItsRequestsAndKeepsItsLimits) {
  const recommend::Report report = ReportOn({{Web(), Oversized()}});
  EXPECT_EQ(report.containers.at(0).cpu.advised, (Amounts{0.225, 2}));
  EXPECT_EQ(report.containers.at(0).memory.advised, (Amounts{115 * kMebibyte, 1024 * kMebibyte}));
  EXPECT_DOUBLE_EQ(report.namespaces.at("shop").freed_cores.value_or(0), 3 * 0.775);
  EXPECT_EQ(report.namespaces.at("shop").freed_bytes, 3 * 397 * kMebibyte);
  EXPECT_THAT(recommend::AsTable(report),
              testing::ContainsRegex("3 +24h +cpu .* 1000m->225m +2000m +2325m "));
}

TEST(Recommend, ASecondTooLittleHistoryGivesNoAdvice) {
  Profile profile = Oversized();
  profile.spans[0].until -= kSecond;
  const recommend::Report report = ReportOn({{Web(), profile}});
  EXPECT_FALSE(report.containers.at(0).cpu.advised || report.containers.at(0).memory.advised);
  EXPECT_THAT(recommend::AsTable(report),
              testing::ContainsRegex("23h .*no advice with less than 24h"));
  EXPECT_TRUE(YAML::LoadAll(recommend::AsPatches(report)).empty());
}

TEST(Recommend, AGapIsNoHistoryExceptBetweenACronJobsRuns) {
  Profile profile = Oversized();
  profile.spans.clear();
  for (const UnixNanos start : {kDay, UnixNanos{0}, 5 * kMinute})
    profile.AddSpan({start, start + 59 * kSecond});
  EXPECT_EQ(AdviceOn(profile).history, 7 * kMinute);
  EXPECT_EQ(ReportOn({{{"shop", "CronJob", "mail", "app"}, profile}}).containers.at(0).history,
            kDay + kMinute);
}

TEST(Recommend, ALimitThatHeldItBackIsRaised) {
  Profile throttled = Oversized();
  throttled.settings.cpu_request = 0.05;
  throttled.settings.cpu_limit = throttled.steady.throttling_limit = 0.2;
  throttled.steady.periods = 100;
  throttled.steady.throttled_periods = 90;
  EXPECT_EQ(AdviceOn(throttled).cpu.advised, (Amounts{0.225, 0.3}));

  Profile killed = Oversized();
  killed.oom_kills = 1;
  killed.killing_limit = 1024 * kMebibyte;
  EXPECT_EQ(AdviceOn(killed).memory.advised, (Amounts{1024 * kMebibyte, 1280 * kMebibyte}));
  killed.settings.memory_limit = 2048 * kMebibyte;
  EXPECT_EQ(AdviceOn(killed).memory.advised, (Amounts{1024 * kMebibyte, 2048 * kMebibyte}));
}

TEST(Recommend, WhatWasHeldBackNeverShrinksAndNoAdviceIsInvalid) {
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
      if (phase->throttled_periods > 0) phase->throttling_limit = amount(0.01);
    }
    const bool is_pinned = random() % 4 == 0;
    const bool was_held_back = profile.oom_kills > 0 || profile.steady.throttled_periods > 0;
    const Amounts new_cpu = recommend::AdviseCpu(profile, profile.settings, {is_pinned}).advised;
    const Amounts new_memory =
        recommend::AdviseMemory(profile, profile.settings, {is_pinned}).advised;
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
    ASSERT_TRUE(profile.start_up.throttled_periods == 0 || new_cpu.limit >= cpu.limit);
    ASSERT_TRUE(!memory.limit || new_memory.limit > profile.start_up.memory_peak);
  }
}

TEST(Recommend, AnUnknownRequestIsNeitherZeroNorLoweredAfterThrottling) {
  Profile profile = Oversized();
  profile.settings.memory_request.reset();
  profile.settings.is_memory_request_known = false;
  EXPECT_EQ(ReportOn({{Web(), profile}}).namespaces.at("shop").freed_bytes, std::nullopt);
  profile.steady.throttled_periods = 1;
  profile.steady.periods = 1000;
  EXPECT_EQ(AdviceOn(profile).memory.advised, (Amounts{std::nullopt, 1024 * kMebibyte}));
}

TEST(Recommend, StartUpIsToldApartInSecondsAndInSummaries) {
  const auto slow_start = [](int64_t age, Figures& figures) {
    if (age < 100) figures.Set(kCpu, 1.0);
    if (age < 100) figures.Set(kWorkingSet, 400 * kMebibyte);
    figures.Set(kCpuLimit, 1.0);
    figures.Set(kPeriods, 10.0 * static_cast<double>(age));
    figures.Set(kThrottledPeriods, 10.0 * static_cast<double>(std::min<int64_t>(age, 100)));
  };
  const MadeUpRecording recording({{.first = 30, .shape = slow_start}}, 1261);
  record::Reader reader = recording.Open();
  for (const UnixNanos length : {20 * kMinute, kDay}) {
    const Profile profile =
        ReadProfiles(reader, {{kMidnight, kMidnight + length}, {}, 2 * kMinute}).value().at(Web());
    EXPECT_EQ(profile.start_up.seconds, length == kDay ? 270 : 120);
    EXPECT_EQ(profile.start_up.memory_peak, 400 * kMebibyte);
    EXPECT_EQ(profile.start_up.throttled_periods, 1000);
    EXPECT_EQ(profile.steady.throttled_periods, 0);
    EXPECT_EQ(profile.steady.cpu_peak, 0.1);
    EXPECT_EQ(recommend::AdviseCpu(profile, {1, 1}, {}).advised, (Amounts{1.25, 1.25}));
    EXPECT_EQ(recommend::AdviseCpu(profile, {0.5, 1}, {}).advised, (Amounts{0.115, 1}));
  }
}

TEST(Recommend, AContainerThatDiesBeforeItsFirstSecondIsStillRaised) {
  const MadeUpRecording recording({}, 60, {MadeUpPod().OomKill(5, 64 * kMebibyte)});
  record::Reader reader = recording.Open();
  const Profile profile = ReadProfiles(reader, {}).value().at(Web());
  EXPECT_EQ(recommend::AdviseMemory(profile, profile.settings, {}).advised,
            (Amounts{64 * kMebibyte, 80 * kMebibyte}));
  EXPECT_EQ(recommend::AdviseCpu(profile, profile.settings, {}).advised, Amounts());
}

TEST(Recommend, PatchesFollowTheTemplates) {
  Profile gone = Oversized();
  gone.pods = 0;
  const PodTemplate pod{{{"app", false, {.cpu_request = 0.5}}, {"proxy", true}}, {}, true};
  const recommend::Report report =
      ReportOn({{Web(), Oversized()},
                {{"shop", "Deployment", "web", "proxy"}, Oversized()},
                {{"shop", "Deployment", "web", "injected"}, Oversized()},
                {{"shop", "Deployment", "deleted", "app"}, gone},
                {{"shop", "Pod", "bare", "app"}, Oversized()}},
               {{"Deployment"}, {{{"shop", "Deployment", "web"}, pod}}});
  EXPECT_EQ(report.containers.size(), 4);
  const std::string text = recommend::AsPatches(report);
  EXPECT_THAT(text, HasSubstr("# shop/deployment/web/injected: it is in no template"));
  const YAML::Node spec = YAML::LoadAll(text).at(0)["spec"]["template"]["spec"];
  ASSERT_EQ(spec["containers"].size(), 1);
  EXPECT_EQ(spec["containers"][0]["resources"]["requests"]["cpu"].Scalar(), "500m");
  EXPECT_FALSE(spec["containers"][0]["resources"]["limits"]) << "only the pods have those";
  EXPECT_EQ(spec["initContainers"][0]["resources"]["requests"]["memory"].Scalar(), "115Mi");
}

TEST(Recommend, APartOfAWorkloadGetsNoPatchAndAMissingNodeLetsNothingShrink) {
  const PodTemplates templates{{},
                               {{{"shop", "Deployment", "web"}, {{{"app"}}, {{"app", "web"}}}}}};
  const auto patches = [&](recommend::Report report) {
    recommend::Advise({{Web(), Oversized()}}, templates, report);
    return YAML::LoadAll(recommend::AsPatches(report)).size();
  };
  EXPECT_EQ(patches({.selector = LabelSelector::Parse("app=web").value()}), 1);
  EXPECT_EQ(patches({.selector = LabelSelector::Parse("pod-template-hash=a").value()}), 0);
  EXPECT_EQ(patches({.names_pod_or_node = true}), 0);
  EXPECT_EQ(patches({.may_be_more = true}), 0);
}

TEST(Recommend, ThrottlingThatEndsInARestartIsNoStartUp) {
  const auto burst = [](int64_t age, Figures& figures) {
    figures.Set(kPeriods, 10.0 * static_cast<double>(age));
    figures.Set(kThrottledPeriods, static_cast<double>(std::max<int64_t>(age - 620, 0)));
  };
  const MadeUpRecording recording({{.end = 800, .shape = burst}, {.first = 805}}, 1801);
  record::Reader reader = recording.Open();
  const Profile profile = ReadProfiles(reader, {{}, {}, kMinute}).value().at(Web());
  EXPECT_EQ(profile.steady.throttled_periods, 179);
}

TEST(Recommend, AKillFarBelowTheLimitRaisesNothing) {
  Event kill = MadeUpPod().OomKill(5, 8192 * kMebibyte);
  kill.figures.emplace_back("workingSetBytes", 100 * kMebibyte);
  const MadeUpRecording recording({{}}, 60, {kill});
  record::Reader reader = recording.Open();
  const ResourceSettings today{{}, {}, 512 * kMebibyte, 8192 * kMebibyte};
  EXPECT_EQ(recommend::AdviseMemory(ReadProfiles(reader, {}).value().at(Web()), today, {}).advised,
            (Amounts{today.memory_request, today.memory_limit}));
  EXPECT_EQ(recommend::AdviseMemory({.oom_kills = 1}, today, {}).advised.limit, 10240 * kMebibyte);
}

TEST(Recommend, AShortJobKeepsItsLimitAndAGuaranteedPodItsClass) {
  const ResourceSettings tied{1, 1, 1024 * kMebibyte, 1024 * kMebibyte};
  EXPECT_EQ(recommend::AdviseMemory({.start_up = Even(0.1, kMebibyte, 4)}, tied, {}).advised,
            (Amounts{tied.memory_limit, tied.memory_limit}));
  const ResourceSettings unseen{1, 1, {}, 1024 * kMebibyte, false};
  EXPECT_EQ(recommend::AdviseMemory(Oversized(), unseen, {}).advised,
            (Amounts{125 * kMebibyte, 125 * kMebibyte}));
}

TEST(Recommend, FinishedPodsMakeWayAtTheLimit) {
  std::vector<MadeUpPod> pods = {{}};
  for (int64_t i = 0; i < 4; ++i) {
    pods.push_back({.deployment = absl::StrCat("build", i),
                    .first = 400 * i,
                    .end = 400 * i + 9,
                    .kind = "Job"});
  }
  const MadeUpRecording recording(pods, 1300);
  record::Reader reader = recording.Open();
  const TimeRange range{kMidnight, kMidnight + 30 * kMinute};
  EXPECT_TRUE(ReadProfiles(reader, {range, {}, 0, 2}).value().contains(Web()));
  EXPECT_TRUE(absl::IsOutOfRange(ReadProfiles(reader, {range, {}, 0, 1}).status()));
}

TEST(Recommend, NamesStayTextInEachFormat) {
  const std::string name = "no\"\n---\nkind: Secret # \x1b[2J\u0085 é";
  recommend::Report report = ReportOn(
      {{{"true", "CronJob", name, "007"}, Oversized()}, {{name, name, name, name}, Oversized()}});
  report.missing_nodes[name] = name;
  const std::vector<YAML::Node> documents = YAML::LoadAll(recommend::AsPatches(report));
  ASSERT_EQ(documents.size(), 1);
  EXPECT_EQ(documents[0]["metadata"]["namespace"].Tag(), "!");
  EXPECT_TRUE(
      documents[0]["metadata"]["name"].Scalar().starts_with("no\"\n---\nkind: Secret # \x1b"));
  EXPECT_TRUE(documents[0]["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]);
  rapidjson::Document json;
  json.Parse<rapidjson::kParseValidateEncodingFlag>(recommend::AsJson(report).c_str());
  ASSERT_FALSE(json.HasParseError());
  EXPECT_EQ(json["containers"][0]["container"].GetString(), name);
  const std::string table = recommend::AsTable(report);
  EXPECT_EQ(std::ranges::count_if(table, [](char c) { return c < ' ' || c > '~'; }), 10);
}

TEST(Recommend, NamesAreReadAsKubectlReadsThem) {
  for (const char* text :
       {"deploy/web", "Deployment/web", "deployments/web", "deployment.apps/web"}) {
    EXPECT_EQ(ParseObjectName(text).value(), (Workload{"Deployment", "web"}));
  }
  EXPECT_EQ(ParseObjectName("web.1").value(), (Workload{"Pod", "web.1"}));
  for (const char* text : {"", "pod/", "svc/web", "pod/a/b"})
    EXPECT_FALSE(ParseObjectName(text).ok());
}

}  // namespace
}  // namespace cristat::test::advice
