// What cristat makes of a Pod object, and how it joins that to its own samples.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "agent/base/units.h"
#include "agent/commands/table/arrange.h"
#include "agent/history/aggregator.h"
#include "agent/kube/pod_reader.h"
#include "agent/model/derive_figure.h"
#include "agent/model/moment_maker.h"
#include "agent/model/pod_volumes.h"
#include "tests/unit/test_node.h"

namespace cristat::test {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pair;

// This is 2026-01-05T03:12:00Z, which is minute 29459712.
constexpr WallTime kToday = FromUnixSeconds(1'767'582'720);

rapidjson::Document Parsed(absl::string_view json) {
  rapidjson::Document document;
  kube::Parse(json, document);
  EXPECT_TRUE(document.IsObject()) << json;
  return document;
}

PodSpec Read(absl::string_view json) { return kube::ReadPodSpec(Parsed(json)); }

TEST(Quantity, EachOfKubernetesSuffixes) {
  EXPECT_EQ(ParseQuantity("250m", 1000), 250);
  EXPECT_EQ(ParseQuantity("2", 1000), 2000);
  EXPECT_EQ(ParseQuantity("1500u", 1000), 2);
  EXPECT_EQ(ParseQuantity("100M"), 100'000'000);
  EXPECT_EQ(ParseQuantity("1.5Gi"), 1536 * kMiB);
  EXPECT_EQ(ParseQuantity("1288490188800m"), 1'288'490'189);
  EXPECT_EQ(ParseQuantity("12e6"), 12'000'000);
  EXPECT_EQ(ParseQuantity("1Ei"), uint64_t{1} << 60);
  for (const char* bad : {"", "Mi", "5i", "5mi", "-1", "nan", "16Ei", "1 GB"}) {
    EXPECT_EQ(ParseQuantity(bad), std::nullopt) << bad;
  }
}

TEST(Workload, KubernetesOwnControllersShowInTheLabels) {
  const auto of = [](const char* pod, const Labels& labels) {
    const Workload workload = WorkloadByLabels(pod, labels, kToday);
    return absl::StrCat(workload.kind, "/", workload.name);
  };
  const auto job = [](const char* name) {
    return Labels{{"controller-uid", "1"}, {"job-name", name}};
  };
  const Labels daemon = {{"controller-revision-hash", "6d"}, {"pod-template-generation", "1"}};
  EXPECT_EQ(of("my-web-7d4b9-x2x9z", {{"pod-template-hash", "7d4b9"}}), "Deployment/my-web");
  EXPECT_EQ(of("db-12", {{"statefulset.kubernetes.io/pod-name", "db-12"}}), "StatefulSet/db");
  EXPECT_EQ(of("log-agent-x2x9z", daemon), "DaemonSet/log-agent");
  EXPECT_EQ(of("backup-29459712-x2x9z", job("backup-29459712")), "CronJob/backup");
  EXPECT_EQ(of("backup-20260105-x2x9z", job("backup-20260105")), "Job/backup-20260105");
  EXPECT_EQ(of("load-3-x2x9z", job("load")), "Job/load");
  // These names have been cut short, or are of a copy that has kept its labels.
  EXPECT_EQ(of((std::string(50, 'a') + "-bcdefghx2x9z").c_str(), daemon), "/");
  EXPECT_EQ(of("my-web-7d4x2x9z", {{"pod-template-hash", "7d4b9"}}), "/");
  EXPECT_EQ(of("db-debug", {{"statefulset.kubernetes.io/pod-name", "db-12"}}), "/");
  EXPECT_EQ(of("plain-pod", {}), "/");
}

TEST(PodSpec, TheWorkloadIsTheControllersOwn) {
  const auto of = [](const char* kind, const char* name, const char* is_controller = "true") {
    return Read(absl::StrCat(R"({"metadata": {"name": "p", "labels": {"pod-template-hash": "7d"},
                                 "creationTimestamp": "2026-01-05T03:12:00Z",
                                 "ownerReferences": [{"kind": ")",
                             kind, R"(", "name": ")", name, R"(", "controller": )", is_controller,
                             "}]}}"))
        .workload;
  };
  EXPECT_EQ(of("ReplicaSet", "web-7d"), (Workload{"Deployment", "web"}));
  EXPECT_EQ(of("ReplicaSet", "web-v2"), (Workload{"ReplicaSet", "web-v2"}));
  EXPECT_EQ(of("Job", "backup-29459712"), (Workload{"CronJob", "backup"}));
  EXPECT_EQ(of("Cluster", "pg"), (Workload{"Cluster", "pg"}));
  EXPECT_EQ(of("Node", "worker"), (Workload{"Pod", "p"}));
  EXPECT_EQ(of("ConfigMap", "settings", "false"), (Workload{"Pod", "p"}));
}

TEST(PodSpec, TotalsAreTheSchedulersAndKubelets) {
  const PodSpec pod = Read(R"({"spec": {"overhead": {"cpu": "10m"},
    "initContainers": [
      {"name": "proxy", "restartPolicy": "Always", "resources": {
        "requests": {"cpu": "50m", "memory": "10Mi"}, "limits": {"cpu": "1", "memory": "10Mi"}}},
      {"name": "setup", "resources": {
        "requests": {"cpu": "500m", "memory": "1Mi"}, "limits": {"cpu": "1"}}}],
    "containers": [{"name": "app", "resources": {
      "requests": {"cpu": "100m", "memory": "30Mi"},
      "limits": {"cpu": "2", "memory": "30Mi", "ephemeral-storage": "1G"}}}]}})");
  EXPECT_EQ(pod.requests, (Resources{560, 40 * kMiB}));
  EXPECT_EQ(pod.limits, (Resources{3010, std::nullopt, kBillion}));
}

TEST(PodSpec, TheOverheadIsARequestByItselfButNoLimit) {
  const PodSpec pod = Read(R"({"spec": {"overhead": {"cpu": "250m"}, "containers": [{}]}})");
  EXPECT_EQ(pod.requests, (Resources{250}));
  EXPECT_EQ(pod.limits, Resources());
}

TEST(PodSpec, ThePodsOwnResourcesReplaceTheSum) {
  const PodSpec pod = Read(R"({"spec": {"resources": {"limits": {"memory": "1Gi"}},
    "containers": [{"name": "a", "resources": {"limits": {"memory": "1Mi"}}}, {"name": "b"}]}})");
  EXPECT_EQ(pod.limits, (Resources{std::nullopt, 1024 * kMiB}));
}

TEST(PodSpec, AResizeCountsOnceItIsInForce) {
  const PodSpec pod = Read(R"({
    "spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "64"}}}]},
    "status": {"containerStatuses": [{"name": "app", "resources": {"requests": {"cpu": "1"}}}]}})");
  EXPECT_EQ(pod.requests.millicores, 1000);
}

TEST(PodSpec, AResizeOfThePodItselfCountsOnceItIsInForce) {
  const PodSpec pod = Read(R"({
    "spec": {"resources": {"requests": {"memory": "64Gi"}, "limits": {"cpu": "8", "memory": "64Gi"}},
             "overhead": {"memory": "10Mi"},
             "containers": [{"name": "app", "resources": {"requests": {"cpu": "100m"}}}]},
    "status": {"phase": "Running", "resources": {
      "requests": {"cpu": "79m", "memory": "100Mi"}, "limits": {"memory": "210Mi"}}}})");
  EXPECT_EQ(pod.requests.memory, 110 * kMiB);
  EXPECT_EQ(pod.limits.memory, 210 * kMiB);
  EXPECT_EQ(pod.limits.millicores, std::nullopt);
  EXPECT_EQ(pod.requests.millicores, 100)
      << "the status has what kubelet makes of a cgroup's weight";
}

TEST(PodList, HasNothingThatMayBeSecret) {
  const std::string item = kube::PodListItem(Parsed(R"({
    "metadata": {"name": "p", "uid": "of-mirror", "labels": {"a": "b\"c"}, "annotations": {
      "kubernetes.io/config.mirror": "on-node", "last-applied-configuration": "SECRET"}},
    "spec": {
      "containers": [{"name": "app", "env": [{"name": "A", "value": "SECRET"}], "args": ["SECRET"],
                      "livenessProbe": {"exec": {"command": ["SECRET"]}}, "future": "SECRET",
                      "resources": {"limits": {"cpu": "1"}}}],
      "initContainers": [{"name": "setup", "command": ["SECRET"]}],
      "ephemeralContainers": [{"name": "debug", "env": [{"value": "SECRET"}]}],
      "volumes": [{"name": "v", "csi": {"volumeAttributes": {"password": "SECRET"}}},
                  {"name": "w", "persistentVolumeClaim": {"claimName": "c"}}]},
    "status": {"message": "SECRET", "containerStatuses": [
      {"name": "app", "containerID": "cri://1", "state": {"terminated": {"message": "SECRET"}}}]}})"));
  EXPECT_THAT(item, Not(HasSubstr("SECRET")));
  EXPECT_TRUE(Parsed(item) == Parsed(R"({
    "metadata": {"uid": "on-node", "name": "p", "labels": {"a": "b\"c"}},
    "spec": {
      "containers": [{"name": "app", "resources": {"limits": {"cpu": "1"}}}],
      "initContainers": [{"name": "setup"}],
      "volumes": [{"name": "v", "csi": {}},
                  {"name": "w", "persistentVolumeClaim": {"claimName": "c"}}]},
    "status": {"containerStatuses": [{"name": "app", "containerID": "cri://1"}]}})"))
      << item;
}

class WithSpecs : public ::testing::Test {
 protected:
  Frame FrameWith(PodSpec spec) {
    std::tie(spec.uid, spec.namespace_name, spec.name) = PodIdentity::KeyOf(pod_);
    node_.Publish();
    node_.store.Publish(&Frame::pod_specs, {{{std::make_shared<PodSpec>(std::move(spec))}}});
    return *node_.frame();
  }

  std::vector<std::pair<std::string, std::string>> NamesAndClaims(const PodSpec& spec) {
    const Frame frame = FrameWith(spec);
    std::vector<std::pair<std::string, std::string>> names;
    for (const PodVolume& volume : VolumesOf(frame, frame.inventory->pods.front())) {
      names.emplace_back(volume.name(), volume.claim());
    }
    return names;
  }

  Node node_;
  Sandbox& pod_ = node_.AddPod("web");
  Container& app_ = node_.AddContainer(pod_, "app");
};

TEST_F(WithSpecs, AClaimedVolumeIsNeverGuessedAmongSeveral) {
  const PodSpec spec = Read(R"({"metadata": {"name": "web"}, "spec": {
    "containers": [{"name": "app", "volumeMounts": [{"name": "data", "mountPath": "data/"},
                                                    {"name": "cache", "mountPath": "/cache"}]}],
    "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "orders"}},
                {"name": "cache", "ephemeral": {}}, {"name": "shared", "nfs": {}}]}})");
  node_.Put(&Frame::persistent_volumes, pod_.pod, {{{{"pv-1"}, {"pv-2"}, {"shared"}}}});
  EXPECT_THAT(NamesAndClaims(spec),
              ElementsAre(Pair("pv-1", ""), Pair("pv-2", ""), Pair("shared", "")));
  app_.mounts = {MakeVolumeMount("/data", "pv-2")};
  EXPECT_THAT(NamesAndClaims(spec),
              ElementsAre(Pair("cache", "web-cache"), Pair("data", "orders"), Pair("shared", "")));
}

TEST_F(WithSpecs, AVolumeThatRepeatsANameIsLeftOutOnlyWhereNamesAreKeys) {
  node_.Put(&Frame::local_volumes, pod_.pod, {{{{"data"}}}});
  node_.Put(&Frame::persistent_volumes, pod_.pod, {{{{"data"}}}});
  const Frame frame = FrameWith({});
  EXPECT_EQ(VolumesOf(frame, frame.inventory->pods.front()).size(), 2);
  EXPECT_EQ(UniquelyNamedVolumesOf(frame, frame.inventory->pods.front()).size(), 1);
}

TEST_F(WithSpecs, ALimitIsExactUnlessTheKernelHasANewerOne) {
  const PodSpec spec = Read(R"({"spec": {"containers": [
    {"name": "app", "resources": {"limits": {"cpu": "5m", "memory": "100M"}}}]}})");
  const auto limits = [&](uint64_t quota_us, uint64_t memory) {
    node_.Put(&Frame::cpu, app_.target, {{.limits = {quota_us, 100'000}}});
    node_.Put(&Frame::memory, app_.target, {{.limits = {memory}}});
    const Frame frame = FrameWith(spec);
    const Subject app = Subject(frame).Children().front().Children().front();
    return std::pair(Derive(Figure::kCpuLimit, app), app.Limit(&Resources::memory));
  };
  EXPECT_THAT(limits(1000, 99'942'400), Pair(0.005, 100'000'000));  // The pages have 64 KiB.
  EXPECT_THAT(limits(50'000, 200 * kMiB), Pair(0.5, 200 * kMiB));
}

TEST(Workloads, AddUpTheirPodsOverTime) {
  const auto pod = [](const char* name, const Workload& workload, double cores, double seconds) {
    Row row{MakeEntity({.kind = Entity::Kind::kPod,
                        .namespace_name = "shop",
                        .pod = name,
                        .name = name,
                        .workload = workload})};
    row.figures.Set(Figure::kCpu, cores);
    row.figures.Set(Figure::kCpuTime, seconds);
    return row;
  };
  const table::ViewOptions view{.fold = table::Fold::kWorkload};
  history::Aggregator aggregator;
  for (const double second : {1, 2}) {
    const WallTime time = kToday + static_cast<int64_t>(second) * 1s;
    aggregator.Add(
        table::Select({.time = time,
                       .end = time,
                       .rows = {pod("web-a", {"Deployment", "web"}, second, 10 * second),
                                pod("web-b", {"Deployment", "web"}, 3 - second, 20 * second),
                                pod("web-0", {"StatefulSet", "web"}, 2, 0), pod("web", {}, 1, 0)}},
                      view));
  }
  const table::Item node = table::Arrange(aggregator.Take(), view);
  ASSERT_THAT(node.children, ElementsAre(Field(&table::Item::path, "shop/deployment/web"),
                                         Field(&table::Item::path, "shop/statefulset/web"),
                                         Field(&table::Item::path, "shop/pod/web")));
  const Row& web = node.children.front().row;
  EXPECT_EQ(web.Peak(Figure::kCpu), 3);  // The pods' own peaks add up to 4.
  EXPECT_EQ(web.stats->increases[Figure::kCpuTime], 30);
  EXPECT_EQ(node.children.back().row.entity->workload, Workload());
}

// Returns the total of one workload, whose pods have these names, QoS classes and values.
Value TotalOf(Figure figure, const std::vector<std::tuple<std::string, std::string, Value>>& pods,
              bool is_standalone = false) {
  Moment moment{.is_standalone = is_standalone};
  for (const auto& [name, qos_class, value] : pods) {
    moment.rows.push_back({MakeEntity({.kind = Entity::Kind::kPod,
                                       .pod = name,
                                       .name = name,
                                       .workload = {"Any", "web"},
                                       .qos_class = qos_class})});
    moment.rows.back().figures.Set(figure, value);
  }
  const table::ViewOptions view{.fold = table::Fold::kWorkload};
  return table::Arrange(table::Select(moment, view), view).children.at(0).row.figures[figure];
}

TEST(Workloads, HaveNoRequestUntilEachSpecIsKnown) {
  EXPECT_EQ(TotalOf(Figure::kMemoryRequest, {{"a", "Burstable", 5}, {"b", "BestEffort", {}}}), 5);
  EXPECT_EQ(TotalOf(Figure::kMemoryRequest, {{"a", "Burstable", 5}, {"b", "", {}}}), std::nullopt);
}

TEST(Workloads, CountNoCgroupTwice) {
  EXPECT_EQ(TotalOf(Figure::kCpu, {{"/a", "", 4}, {"/a/b", "", 2}, {"/ab", "", 1}}, true), 5);
}

}  // namespace
}  // namespace cristat::test
