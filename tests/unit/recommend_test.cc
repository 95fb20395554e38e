// From profiles to the advice, and to each of its formats.

#include <gmock/gmock.h>
#include <rapidjson/document.h>
#include <unistd.h>
#include <yaml-cpp/yaml.h>

#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "agent/commands/recommend/formats.h"
#include "agent/history/advice/constraints.h"
#include "agent/history/profiles/profiler.h"
#include "agent/kube/workloads/workload_reader.h"
#include "tests/unit/made_up_profile.h"

namespace cristat::test::advising {
namespace {

using advice::Amounts;
using objects::Resource;
using Role = objects::Container::Role;
using testing::HasSubstr;

constexpr double kGibibyte = 1024 * kMebibyte;

advice::Report ReportOn(const Profiles& profiles, const objects::Cluster* cluster = nullptr,
                        advice::Report report = {.min_history = kDay}) {
  advice::Advise(profiles, cluster, report);
  return report;
}

advice::ContainerAdvice AdviceOn(const Profile& profile,
                                 const objects::Cluster* cluster = nullptr) {
  return ReportOn({{Web(), profile}}, cluster).containers.at(0);
}

// Returns a container with the requests and limits of Oversized().
objects::Container Sized(const std::string& name = "app", Role role = Role::kMain) {
  return {name, role, {{1, 2}, {512 * kMebibyte, kGibibyte}}};
}

// Adds a workload with one pod on each of three nodes.
objects::WorkloadState& AddWorkload(objects::Cluster& cluster, const ProfileKey& key = Web(),
                                    const objects::PodSpec& pod = {{Sized()}}) {
  cluster.listed_kinds.insert(key.kind);
  return cluster.workloads[{key.namespace_name, key.kind, key.workload}] = {
             objects::Controller{"uid", pod, {{"app", "web"}}, 3, key.kind == "Deployment"},
             {{pod, "a"}, {pod, "b"}, {pod, "c"}}};
}

// It should now have a request of 1Gi and a limit of 1280Mi.
Profile Killed() {
  Profile profile = Oversized();
  profile.oom_kills = 1;
  profile.killing_limit = kGibibyte;
  return profile;
}

TEST(Recommend, AnOversizedContainerFreesItsRequestsAndKeepsItsLimits) {
  const advice::Report report = ReportOn({{Web(), Oversized()}});
  EXPECT_EQ(report.containers.at(0).cpu.advised, (Amounts{0.225, 2}));
  EXPECT_EQ(report.containers.at(0).memory.advised, (Amounts{115 * kMebibyte, 1024 * kMebibyte}));
  EXPECT_DOUBLE_EQ(report.namespaces.at("shop").freed_cores.value_or(0), 3 * 0.775);
  EXPECT_EQ(report.namespaces.at("shop").freed_bytes, 3 * 397 * kMebibyte);
  EXPECT_THAT(recommend::AsTable(report),
              testing::ContainsRegex("3 +24h +cpu .* 1000m->225m +2000m +2325m "));
}

TEST(Recommend, ASecondTooLittleHistoryGivesNoAdvice) {
  Profile profile = Oversized();
  profile.spans[0].until -= 1s;
  const advice::Report report = ReportOn({{Web(), profile}});
  EXPECT_FALSE(report.containers.at(0).cpu.advised || report.containers.at(0).memory.advised);
  EXPECT_THAT(recommend::AsTable(report),
              testing::ContainsRegex("23h .*no advice with less than 24h"));
  EXPECT_TRUE(YAML::LoadAll(recommend::AsYaml(report)).empty());
}

TEST(Recommend, AGapIsNoHistoryExceptBetweenACronJobsRuns) {
  Profile profile = Oversized();
  profile.spans.clear();
  for (const WallTime start : {kEpoch + kDay, kEpoch, kEpoch + 5min})
    profile.AddSpan({start, start + 59s});
  EXPECT_EQ(AdviceOn(profile).history, 7min);
  EXPECT_EQ(ReportOn({{{"shop", "CronJob", "mail", "app"}, profile}}).containers.at(0).history,
            kDay + 1min);
}

TEST(Recommend, AnUnknownRequestIsNotZero) {
  Profile profile = Oversized();
  profile.settings.memory_request.reset();
  profile.settings.is_memory_request_known = false;
  EXPECT_EQ(ReportOn({{Web(), profile}}).namespaces.at("shop").freed_bytes, std::nullopt);
}

TEST(Recommend, OnlyWhatIsInATemplateIsPatchedAndWhatIsGoneIsLeftOut) {
  Profile gone = Oversized();
  gone.pods = 0;
  objects::Cluster cluster;
  for (objects::Pod& pod : AddWorkload(cluster).pods) {
    pod.spec.containers.push_back(Sized("injected"));
  }
  const advice::Report report = ReportOn({{Web(), Oversized()},
                                          {{"shop", "Deployment", "web", "injected"}, Oversized()},
                                          {{"shop", "Deployment", "deleted", "app"}, gone},
                                          {{"shop", "Pod", "bare", "app"}, Oversized()}},
                                         &cluster);
  EXPECT_EQ(report.containers.size(), 3);
  const std::string script = recommend::AsScript(report);
  EXPECT_THAT(script, testing::ContainsRegex("web/injected: cpu .* it is in no template"));
  EXPECT_THAT(script, testing::ContainsRegex("bare/app: cpu .* its kind has no template"));
  EXPECT_THAT(script, HasSubstr(R"("containers":[{"name":"app","resources":{"requests":)"
                                R"({"cpu":"225m","memory":"115Mi"}}}])"));
}

TEST(Recommend, APartOfAWorkloadGetsNoPatchAndAMissingNodeLetsNothingShrink) {
  objects::Cluster cluster;
  AddWorkload(cluster);
  const auto has_patch = [&](const advice::Report& asked) {
    return ReportOn({{Web(), Oversized()}}, &cluster, asked).containers.at(0).HasPatch();
  };
  EXPECT_TRUE(has_patch({.selector = LabelSelector::Parse("app=web").value()}));
  EXPECT_FALSE(has_patch({.selector = LabelSelector::Parse("pod-template-hash=a").value()}));
  EXPECT_FALSE(has_patch({.selector = LabelSelector::Parse("role!=primary").value()}));
  EXPECT_FALSE(has_patch({.names_pod_or_node = true}));
  EXPECT_FALSE(has_patch({.gaps = {{.span = {kEpoch, kEpoch + 1min}, .may_hide_oom_kill = true}}}));
}

TEST(Recommend, ALimitStaysIfTheProgramDependsOnIt) {
  const auto advised = [](absl::string_view container, absl::string_view volume = "{}") {
    rapidjson::Document json;
    kube::Parse(absl::StrCat(R"({"spec": {"template": {"spec": {"volumes": [)", volume,
                             R"(], "containers": [{"name": "app", )", container, "}]}}}}"),
                json);
    const objects::PodSpec pod = objects::ReadController("Deployment", json).pod_template;
    return advice::Constrain({{64, 64}}, {512, 512}, Resource::kMemory,
                             {pod.containers.at(0), pod, {}, {}})
        .advised;
  };
  const char* const mounts = R"("volumeMounts": [{"name": "v"}])";
  EXPECT_EQ(advised(mounts, R"({"name": "v", "emptyDir": {}})"), (Amounts{64, 64}));
  for (const Amounts& kept :
       {advised(mounts, R"({"name": "v", "emptyDir": {"medium": "Memory"}})"),
        advised(mounts, R"({"projected": {"sources": [{"downwardAPI": {"items": [{
                "resourceFieldRef": {"containerName": "app", "resource": "limits.memory"}}]}}]}})"),
        advised(R"("env": [{"valueFrom": {"resourceFieldRef": {"resource": "requests.memory"}}}])"),
        advised(R"("env": [{"name": "OPTIONS", "value": "-Xmx400m"}])"),
        advised(R"("command": ["java", "-jar", "app.jar"])"),
        advised(R"("image": "registry.example:5000/pause:3.10")")}) {
    EXPECT_EQ(kept, (Amounts{512, 512}));
  }
}

TEST(Recommend, WholeCoresGrowByWholeCoresAndOnlyInAGuaranteedPod) {
  const auto advised = [](double cores, double needed, Value sidecar_limit) {
    const objects::PodSpec pod{{{"app", Role::kMain, {{cores, cores}, {64, 64}}},
                                {"proxy", Role::kSidecar, {{0.1, sidecar_limit}, {64, 64}}}}};
    return advice::Constrain({{needed, needed}}, {cores, cores}, Resource::kCpu,
                             {pod.containers[0], pod, {}, {}})
        .advised;
  };
  EXPECT_EQ(advised(1, 1.5, 0.1), (Amounts{2, 2}));
  EXPECT_EQ(advised(2, 3, 0.1), (Amounts{4, 4}));
  EXPECT_EQ(advised(1, 0.1, std::nullopt), (Amounts{0.1, 0.1}));
}

TEST(Recommend, AGuaranteedPodDoesNotLoseItsClassToAnHpa) {
  objects::Cluster cluster;
  AddWorkload(cluster, Web(), {{{"app", Role::kMain, {{1, 1}, {kGibibyte, kGibibyte}}}}})
      .scaling_targets = {{Resource::kMemory}};
  EXPECT_THAT(AdviceOn(Killed(), &cluster).memory.obstacle, HasSubstr("no longer be Guaranteed"));
}

TEST(Recommend, AnInitContainerThatRequestsMoreLimitsWhatIsFreed) {
  objects::Cluster cluster;
  AddWorkload(cluster, Web(), {{{"migrate", Role::kInit, {{0.75}}}, Sized()}});
  const advice::ContainerAdvice advice = AdviceOn(Oversized(), &cluster);
  EXPECT_DOUBLE_EQ(advice.cpu.freed.value_or(0), 3 * 0.25);
  EXPECT_EQ(advice.memory.freed, 3 * 397 * kMebibyte);
}

TEST(Recommend, WorkloadsShareAQuotaAndAnHpaKeepsItsReach) {
  const ProfileKey second{"shop", "Deployment", "worker", "app"};
  objects::Cluster cluster;
  AddWorkload(cluster);
  objects::WorkloadState& worker = AddWorkload(cluster, second);
  objects::Quota& quota = cluster.namespaces["shop"].quotas.emplace_back();
  const auto has_patch = [&](double gibibytes) {
    quota.room.memory.request = gibibytes * kGibibyte;
    return ReportOn({{Web(), Killed()}, {second, Killed()}}, &cluster).containers.at(1).HasPatch();
  };
  // Six pods grow by 0.5Gi, and a rollout needs another 0.5Gi.
  EXPECT_TRUE(has_patch(3.5));
  EXPECT_FALSE(has_patch(3.4));
  worker.max_replicas = 5;
  EXPECT_FALSE(has_patch(3.5));
  EXPECT_TRUE(has_patch(5.5));
  quota.room_for_pods = 0;
  EXPECT_FALSE(has_patch(5.5));
  quota.scopes = {{"PriorityClass", "In", {"high"}}};
  EXPECT_TRUE(has_patch(0));
}

TEST(Recommend, ADaemonSetMustFitBesideThePodsOfEachNode) {
  const ProfileKey daemon{"shop", "DaemonSet", "logs", "app"};
  objects::Cluster cluster;
  AddWorkload(cluster);
  AddWorkload(cluster, daemon);
  const auto obstacle = [&](const ProfileKey& key) {
    return ReportOn({{key, Killed()}}, &cluster).containers.at(0).memory.obstacle;
  };
  EXPECT_THAT(obstacle(daemon), HasSubstr("you may not list nodes"));
  EXPECT_EQ(obstacle(Web()), "") << "its old pods stay until a new one runs";
  for (const char* node : {"a", "b", "c"}) cluster.allocatable[node] = {4, 1.5 * kGibibyte};
  EXPECT_EQ(obstacle(daemon), "");
  cluster.allocatable["b"].memory = 1.4 * kGibibyte;
  EXPECT_THAT(obstacle(daemon), HasSubstr("would not fit"));
  EXPECT_EQ(obstacle(Web()), "");
}

TEST(Recommend, APodThatIsStoppedFirstNeedsRoomThatNoEarlierPatchHasTaken) {
  const ProfileKey first{"shop", "StatefulSet", "a", "app"};
  const ProfileKey second{"shop", "StatefulSet", "b", "app"};
  objects::Cluster cluster;
  for (const ProfileKey& key : {Web(), first, second}) AddWorkload(cluster, key);
  for (const char* node : {"a", "b", "c"}) cluster.allocatable[node] = {8, 4 * kGibibyte};
  cluster.allocatable["b"].memory = 2.2 * kGibibyte;
  const advice::Report report = ReportOn({{first, Killed()}, {second, Killed()}}, &cluster);
  EXPECT_EQ(report.containers.at(0).memory.obstacle, "");
  EXPECT_THAT(report.containers.at(1).memory.obstacle, HasSubstr("would not fit on each"));
}

TEST(Recommend, EachPodThatIsStoppedFirstNeedsRoomOfItsOwn) {
  for (const char* kind : {"Deployment", "StatefulSet"}) {
    const ProfileKey key{"shop", kind, "db", "app"};
    objects::Cluster cluster;
    objects::WorkloadState& workload = AddWorkload(cluster, key);
    workload.controller->surges_first = false;
    for (objects::Pod& pod : workload.pods) pod.node = "a";
    const auto obstacle = [&] {
      return ReportOn({{key, Killed()}}, &cluster).containers.at(0).memory.obstacle;
    };
    EXPECT_THAT(obstacle(), HasSubstr("you may not list nodes")) << "what pods hold is no room";
    cluster.allocatable["a"] = {8, 2.9 * kGibibyte};
    EXPECT_THAT(obstacle(), HasSubstr("would not fit"));
    cluster.allocatable["a"].memory = 3 * kGibibyte;
    EXPECT_EQ(obstacle(), "");
  }
}

TEST(Recommend, TheYamlKeepsAContainersClaims) {
  rapidjson::Document json;
  kube::Parse(R"({"containers": [{"name": "app", "resources": {"requests": {"cpu": "1"},
                  "claims": [{"name": "gpu", "request": "big"}]}}]})",
              json);
  objects::Cluster cluster;
  AddWorkload(cluster, Web(), objects::ReadPodResources(json));
  const YAML::Node document =
      YAML::LoadAll(recommend::AsYaml(ReportOn({{Web(), Oversized()}}, &cluster))).at(0);
  EXPECT_EQ(document["resources"]["claims"][0]["name"].Scalar(), "gpu");
  EXPECT_EQ(document["resources"]["claims"][0]["request"].Scalar(), "big");
}

TEST(Recommend, AScriptRunsOnlyWithTheTokenThatWasAskedWith) {
  const std::string path = testing::TempDir() + absl::StrCat("advice-", getpid(), ".sh");
  std::ofstream(path) << recommend::AsScript({}, {"--server=elsewhere"}, {"--token"});
  EXPECT_NE(system(absl::StrCat("sh ", path, " --dry-run=server 2>/dev/null").c_str()), 0);
  EXPECT_EQ(system(absl::StrCat("sh ", path, " --token=x").c_str()), 0);
  std::filesystem::remove(path);
}

TEST(Recommend, NamesStayTextInEachFormat) {
  const std::string name = "no\"'$(false)\n---\nkind: Secret # \x1b[2J\u0085 é";
  const ProfileKey key{"true", "CronJob", name, "007"};
  const ProfileKey managed{"true", "CronJob", "z", "app"};
  objects::Cluster cluster;
  AddWorkload(cluster, key, {{Sized("007")}});
  AddWorkload(cluster, managed).controller->managed_by = name;
  advice::Report report = ReportOn(
      {{key, Oversized()}, {managed, Oversized()}, {{name, name, name, name}, Oversized()}},
      &cluster);
  report.missing_nodes[name] = name;
  report.gaps = {{{kEpoch, kEpoch}, name, name, name, {name, name}, name}};
  const std::vector<YAML::Node> documents = YAML::LoadAll(recommend::AsYaml(report));
  ASSERT_EQ(documents.size(), 2);
  EXPECT_EQ(documents[0]["namespace"].Tag(), "!");
  EXPECT_TRUE(documents[0]["workload"].Scalar().starts_with(name.substr(0, 30)));
  rapidjson::Document json;
  json.Parse<rapidjson::kParseValidateEncodingFlag>(recommend::AsJson(report).c_str());
  ASSERT_FALSE(json.HasParseError());
  EXPECT_EQ(json["containers"][0]["container"].GetString(), name);
  const std::string table = recommend::AsTable(report);
  EXPECT_EQ(std::ranges::count_if(table, [](char c) { return c < ' ' || c > '~'; }), 12);

  const std::string script =
      R"(exec 2>&1; kubectl() { printf '%s|' "$2" "$5"; }; )" + recommend::AsScript(report, {name});
  testing::internal::CaptureStdout();
  EXPECT_EQ(std::system(script.c_str()), 0);
  EXPECT_EQ(testing::internal::GetCapturedStdout(), name + "|cronjob.batch/" + name + "|");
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
}  // namespace cristat::test::advising
