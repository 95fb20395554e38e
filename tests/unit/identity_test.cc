// The server learns who each pod is, tells the pod's agent, and checks what nodes claim.

#include <gmock/gmock.h>

#include "absl/time/time.h"
#include "agent/base/problems.h"
#include "agent/cluster/agents/pod_feed.h"
#include "agent/cluster/cluster.h"
#include "agent/history/wire/pod_updates.h"
#include "agent/kube/pod_reader.h"
#include "agent/model/pod_filter.h"
#include "agent/node/sampling/known_pods.h"

namespace cristat::test::identity {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

// A Pod, ReplicaSet or Job of the namespace "shop". Its UID is "uid-NAME" unless given.
struct ApiObject {
  std::string name;
  Workload controller;
  Duration age = 0s;
  std::string labels;
  std::string node = "a";
  std::string uid;
  std::string annotations;
  std::string phase = "Running";
  uint64_t version = 1;

  rapidjson::Document Json() const {
    const std::string owner =
        absl::StrCat(R"({"controller": true, "kind": ")", controller.kind, R"(", "name": ")",
                     controller.name, R"(", "uid": "uid-)", controller.name, R"("})");
    rapidjson::Document document;
    kube::Parse(
        absl::StrCat(
            R"({"metadata": {"namespace": "shop", "name": ")", name, R"(", "uid": ")",
            uid.empty() ? "uid-" + name : uid, R"(", "resourceVersion": ")", version,
            R"(", "creationTimestamp": ")", absl::FormatTime(absl::FromChrono(WallNow() - age)),
            R"(", "labels": {)", labels, R"(}, "annotations": {)", annotations,
            R"(}, "ownerReferences": [)", controller.kind.empty() ? "" : owner,
            R"(]}, "spec": {"nodeName": ")", node,
            R"(", "containers": [{"name": "app", "resources": {"requests": {"memory": "20M"}},
                           "volumeMounts": [{"name": "data", "mountPath": "/data"}]}],
                         "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "c"}}]},
                         "status": {"qosClass": "Burstable", "phase": ")",
            phase, R"("}})"),
        document);
    EXPECT_TRUE(document.IsObject());
    return document;
  }
};

// A replica that has watched for two hours, and the agent of the node "a".
class Identities : public testing::Test {
 protected:
  Identities() { Begin(directory_); }

  static void Begin(cluster::Directory& directory) {
    directory.PutNamespace("shop", {"new-shop", WallNow() - 100h}, 1);
    directory.RemovePodsBefore(1, MonoNow() - 2h);
    directory.NotePodsCaughtUp();
  }

  void Put(const ApiObject& pod) { directory_.PutPod(pod.Json(), 1); }
  void Put(const char* kind, const ApiObject& object) {
    directory_.PutController(kind, object.Json(), 1);
  }

  // Returns how many pods the agent was told of.
  size_t Send(cluster::PodFeed& feed, const cluster::Directory& directory) {
    std::string bytes;
    while (const std::optional<std::string> piece = feed.Next(directory)) {
      EXPECT_LT(piece->size(), 4096);
      push::v1::Notice notice;
      notice.ParseFromString(*piece);
      bytes += notice.pod_update();
    }
    const PodUpdate update = push::DecodePodUpdate(bytes).value();
    agent_.Take(update, now_);
    return update.pods.size();
  }
  size_t Send() { return Send(feed_, directory_); }

  std::optional<PodSpec> OnAgent(const std::string& name) {
    Send();
    Sandbox sandbox{{.name = name}};
    sandbox.uid = "uid-" + name;
    sandbox.namespace_name = "shop";
    const PodSpec* spec = store_.Latest()->SpecOf(sandbox);
    return spec != nullptr ? std::optional(*spec) : std::nullopt;
  }

  static Entity Claim(const std::string& name, Duration age, Workload workload = {}) {
    return {.kind = Entity::Kind::kPod,
            .namespace_name = "shop",
            .pod = name,
            .name = name,
            .created_at = WallNow() - age,
            .workload = std::move(workload),
            .uid = "uid-" + name};
  }

  bool Admits(Entity pod, Duration seen_ago = 0s, Entity* admitted = nullptr) {
    const WallTime seen = Floor(WallNow() - seen_ago, 1s);
    const bool is_admitted = directory_.Admit("a", pod, {seen, seen});
    if (admitted != nullptr) *admitted = pod;
    return is_admitted;
  }

  Workload Admitted(Entity pod, Duration seen_ago = 0s) {
    EXPECT_TRUE(Admits(pod, seen_ago, &pod));
    return pod.workload;
  }

  cluster::Cluster cluster_;
  cluster::Directory& directory_ = cluster_.directory;
  cluster::PodFeed feed_{"a"};
  Store store_;
  KnownPods agent_{store_};
  MonoTime now_ = MonoNow();
};

TEST_F(Identities, AnAgentGetsTheWholeSpecsOfItsOwnPodsAndThenOnlyChanges) {
  ApiObject db{.name = "db", .labels = R"("role": "primary")"};
  Put(db);
  Put({.name = "other"});
  Put({.name = "far", .node = "b"});
  Put({.name = "done", .phase = "Succeeded"});
  EXPECT_EQ(Send(), 2);
  PodSpec expected = kube::ReadPodSpec(db.Json());
  expected.namespace_uid = "new-shop";
  EXPECT_EQ(OnAgent("db"), expected);
  ++db.version;
  Put(db);
  EXPECT_EQ(Send(), 0);
  db.labels = absl::StrCat(R"("role": ")", std::string(30'000, 'x'), R"(")");
  Put(db);
  EXPECT_EQ(Send(), 1);
  EXPECT_EQ(OnAgent("db")->labels.at(0).second.size(), 30'000);
  EXPECT_THAT(directory_.PlacementsOn("a", {}),
              testing::Contains(testing::AllOf(Field(&cluster::Placement::pod, "db"),
                                               Field(&cluster::Placement::labels, nullptr))));
  directory_.RemovePod(db.Json());
  EXPECT_TRUE(OnAgent("db")) << "its exit is yet to be recorded";
  now_ += 2min;
  EXPECT_FALSE(OnAgent("db"));
  EXPECT_TRUE(OnAgent("other"));
}

TEST_F(Identities, LabelsThatWouldFillAnAgentsMemoryAreNotSent) {
  ApiObject pod{.name = "db", .labels = R"("role": "primary")"};
  Put(pod);
  ASSERT_EQ(Send(), 1);
  for (int i = 0; i < 1000; ++i) absl::StrAppend(&pod.labels, R"(, "k)", i, R"(": "")");
  ++pod.version;
  Put(pod);
  Put({.name = "web"});
  EXPECT_EQ(Send(), 1);
  EXPECT_TRUE(OnAgent("db"));
}

TEST_F(Identities, TheWorkloadFollowsTheOwnerWheneverThatIsSeen) {
  ApiObject pod{"web-7d-aaaaa", {"ReplicaSet", "web-7d"}, 0s, R"("pod-template-hash": "7d")"};
  Put(pod);
  EXPECT_EQ(OnAgent(pod.name)->workload, (Workload{"Deployment", "web"}));
  ApiObject replica_set{"web-7d", {"Canary", "front"}};
  Put("ReplicaSet", replica_set);
  EXPECT_EQ(OnAgent(pod.name)->workload, (Workload{"Canary", "front"}));
  EXPECT_EQ(Admitted(Claim(pod.name, 0s, {"Deployment", "web"})), (Workload{"Canary", "front"}));
  EXPECT_EQ(Admitted(Claim(pod.name, 0s, {"Deployment", "bank"})), (Workload{"Canary", "front"}));

  replica_set.controller = {};
  ++replica_set.version;
  Put("ReplicaSet", replica_set);
  directory_.RemoveController("ReplicaSet", replica_set.Json());
  directory_.Tidy();
  EXPECT_EQ(OnAgent(pod.name)->workload, (Workload{"ReplicaSet", "web-7d"}));
  pod.controller = {};
  Put(pod);
  EXPECT_EQ(OnAgent(pod.name)->workload, (Workload{"Pod", pod.name}));
  EXPECT_EQ(Admitted(Claim(pod.name, 0s, {"Canary", "front"})), (Workload{"Canary", "front"}));
  EXPECT_EQ(directory_.PlacementsOn("a", {}).size(), 3);
}

TEST_F(Identities, AReplicaThatLagsOrLacksTheOwnersChangesNothing) {
  ApiObject pod{"db", {"Job", "load"}, 0s, R"("role": "primary")"};
  cluster::Cluster other;
  other.directory.RemovePodsBefore(1);
  other.directory.PutPod(pod.Json(), 1);
  pod.labels = R"("role": "standby")";
  pod.version = 2;
  Put(pod);
  Put("Job", {"load", {"CronJob", "nightly"}});
  const std::optional<PodSpec> before = OnAgent("db");
  EXPECT_THAT(before->labels, ElementsAre(Pair("role", "standby")));
  cluster::PodFeed other_feed("a");
  EXPECT_EQ(Send(other_feed, other.directory), 1);
  EXPECT_EQ(OnAgent("db"), before);

  pod.labels = "";
  pod.version = 3;
  other.directory.PutPod(pod.Json(), 1);
  Send(other_feed, other.directory);
  EXPECT_THAT(OnAgent("db")->labels, IsEmpty());
  EXPECT_EQ(OnAgent("db")->workload, (Workload{"CronJob", "nightly"}));
  EXPECT_EQ(OnAgent("db")->namespace_uid, "new-shop");
}

TEST_F(Identities, APodKeepsTheNamespaceThatItWasMadeIn) {
  Put({.name = "old", .age = 1h});
  directory_.SetNamespacesCurrent(false);
  Put({.name = "new"});
  EXPECT_EQ(OnAgent("new")->namespace_uid, "");
  EXPECT_FALSE(directory_.FindNamespace("shop").ok());
  directory_.PutNamespace("shop", {"third", WallNow() - 1min}, 2);
  directory_.SetNamespacesCurrent(true);
  EXPECT_EQ(OnAgent("old")->namespace_uid, "new-shop");
  EXPECT_EQ(OnAgent("new")->namespace_uid, "third");
}

TEST_F(Identities, AFalseMirrorTakesNothingFromThePodThatItNames) {
  Put({.name = "aaa", .annotations = R"("kubernetes.io/config.mirror": "uid-victim")"});
  Put({.name = "b", .node = "b", .annotations = R"("kubernetes.io/config.mirror": "uid-gone")"});
  Put({.name = "victim"});
  EXPECT_EQ(OnAgent("victim")->workload, (Workload{"Pod", "victim"}));
  EXPECT_TRUE(Admits(Claim("gone", 4h), 3h));
}

TEST_F(Identities, KnownSpansLeaveOutWhatWasMissedOrForgotten) {
  const auto knows = [&](const char* node, Duration ago) {
    const WallTime time = Floor(WallNow() - ago, 1s);
    return !directory_.KnownSpans(node).Within({time, time}).empty();
  };
  EXPECT_FALSE(knows("a", 3h));
  directory_.NotePodsCaughtUp(MonoNow() - 1h);
  EXPECT_TRUE(knows("a", 1min));
  directory_.SetPodsCurrent(false);
  EXPECT_FALSE(knows("a", 1min));
  directory_.PutPod(ApiObject{.name = "old", .age = 9h}.Json(), 2);
  directory_.RemovePodsBefore(2, MonoNow() - 10min);
  EXPECT_TRUE(knows("a", 90min) && !knows("a", 30min) && knows("a", 1min));
  EXPECT_THAT(directory_.PlacementsOn("a", {.until = WallNow() - 8h}),
              ElementsAre(Field(&cluster::Placement::pod, "old")));

  for (int i = 0; i < 100; ++i) {
    const ApiObject pod{.name = absl::StrCat("job-", i),
                        .labels = absl::StrCat(R"("a": ")", i, std::string(100'000, 'x'), R"(")")};
    directory_.PutPod(pod.Json(), 2);
    directory_.RemovePod(pod.Json());
  }
  EXPECT_LT(directory_.PlacementsOn("a", {}).size(), 70);
  EXPECT_FALSE(knows("a", 1min));
  EXPECT_TRUE(knows("b", 1min));
}

TEST_F(Identities, ALyingNodeIsRefused) {
  Put({.name = "far", .age = 9h, .node = "b"});
  Put({.name = "near", .age = 1h});
  EXPECT_FALSE(Admits(Claim("invented", 1min)));
  EXPECT_THAT(AllProblems()[static_cast<size_t>(Problem::kFalseClaims)].detail,
              HasSubstr("the node a reports shop/invented"));
  EXPECT_FALSE(Admits(Claim("backdated", 9h)));
  EXPECT_FALSE(Admits(Claim("far", 9h), 8h));
  Entity pod = Claim("far", 8h);
  pod.uid = "";
  EXPECT_FALSE(Admits(pod, 7h));
  pod = Claim("near", 1h);
  pod.namespace_uid = "old-shop";
  EXPECT_FALSE(Admits(pod));
  pod = Claim("invented", 1min);
  pod.namespace_uid = "new-shop";
  EXPECT_FALSE(Admits(pod));

  const WallTime lately = Floor(WallNow() - 1min, 1s);
  Event event{.time = lately, .namespace_name = "shop", .pod = "invented"};
  event.namespace_uid = "new-shop";
  EXPECT_FALSE(directory_.Admit("a", event));
  ProfileKey key{"shop", "Pod", "far", "app"};
  EXPECT_FALSE(directory_.Admit("a", key, {.spans = {{lately - 9h, lately}}}));
  EXPECT_TRUE(directory_.Admit("b", key, {.spans = {{lately - 9h, lately}}}));
  ClearProblem(Problem::kFalseClaims);
}

TEST_F(Identities, AnHonestNodeLosesNothing) {
  EXPECT_TRUE(Admits(Claim("ended-before-the-watch", 4h), 3h));
  EXPECT_TRUE(Admits(Claim("just-started", 2s)));
  EXPECT_EQ(Admitted(Claim("no-mirror-a", 1h, {"Deployment", "web"})),
            (Workload{"Pod", "no-mirror-a"}));
  const ApiObject forced{.name = "db-0", .age = 1h};
  Put(forced);
  directory_.RemovePod(forced.Json());
  Put({.name = "db-0", .node = "b", .uid = "successor"});
  EXPECT_TRUE(Admits(Claim("db-0", 1h), -1h));
  Entity pod = Claim("forced-before-the-watch", 9h);
  pod.namespace_uid = "new-shop";
  EXPECT_TRUE(Admits(pod));
  ProfileKey key{"shop", "Deployment", "ended-within-the-summary", "app"};
  const WallTime start = Floor(WallNow() - 2h, 1s);
  EXPECT_TRUE(directory_.Admit("a", key, {.spans = {{start - 9h, start + 4min}}}));
  directory_.NotePodsCaughtUp(MonoNow() - 10min);
  EXPECT_TRUE(Admits(Claim("started-while-the-watch-was-silent", 5min)));
}

TEST_F(Identities, WhatAnOlderAgentGuessedIsCorrected) {
  const std::string long_name(60, 'w');
  Put("ReplicaSet", {"web-7d", {"Rollout", "web"}});
  Put("ReplicaSet", {long_name + "-7d", {"Deployment", long_name}});
  EXPECT_EQ(Admitted(Claim("web-7d-aaaaa", 4h), 3h), (Workload{"Rollout", "web"}));
  EXPECT_EQ(Admitted(Claim(std::string(58, 'w') + "bbbbb", 4h), 3h).name, long_name);
  ProfileKey key{"shop", "ReplicaSet", "web-7d", "app"};
  EXPECT_TRUE(directory_.Admit("a", key, {}));
  EXPECT_EQ(key.kind, "Rollout");

  PodFilter filter{.workload = ParseObjectName("rollout/web").value()};
  EXPECT_FALSE(filter.Selects(Claim("web-7d-aaaaa", 4h)));
  filter.keeps_guesses = true;
  EXPECT_TRUE(filter.Selects(Claim("web-7d-aaaaa", 4h)));
  EXPECT_FALSE(filter.Selects(Claim("db-0", 4h)));

  Put({.name = "db-0", .age = 1h});
  Entity pod = Claim("db-0", 1h);
  pod.uid = "";
  EXPECT_TRUE(Admits(pod, 0s, &pod));
  EXPECT_EQ(pod.namespace_uid, "new-shop");
  pod = Claim("db-0", 200h);
  pod.uid = "";
  EXPECT_TRUE(Admits(pod, 199h, &pod));
  EXPECT_EQ(pod.namespace_uid, "") << "it was another tenant's";
}

TEST(WorkloadNames, ACutNameStillShowsItsDeployment) {
  const std::string name(50, 'w');
  EXPECT_EQ(WorkloadByLabels(name + "-5f45645x2x9z", {{"pod-template-hash", "5f456458cf"}}, kEpoch),
            (Workload{"Deployment", name}));
  EXPECT_EQ(WorkloadByLabels("web-7d-x2x9z", {{"rollouts-pod-template-hash", "7d"}}, kEpoch),
            (Workload{"Rollout", "web"}));
}

TEST(WorkloadNames, AnyKindIsSelectedAsKubectlSpellsIt) {
  const Entity pod{.kind = Entity::Kind::kPod,
                   .pod = "web-7d-x2x9z",
                   .labels = {{"pod-template-hash", "7d"}},
                   .workload = {"CloneSet", "web"}};
  const auto selects = [&](const char* name) {
    return PodFilter{.workload = ParseObjectName(name).value()}.Selects(pod);
  };
  for (const char* name :
       {"cloneset/web", "CloneSet/web", "clonesets.apps.kruise.io/web", "rs/web-7d"})
    EXPECT_TRUE(selects(name)) << name;
  for (const char* name : {"clone/web", "deploy/web", "cloneset/db", "rs/web"})
    EXPECT_FALSE(selects(name)) << name;
  EXPECT_TRUE(NamesKind("proxies", "Proxy") && NamesKind("prometheuses", "Prometheus"));
}

}  // namespace
}  // namespace cristat::test::identity
