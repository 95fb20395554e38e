// The parts of `cristat apiserver` that need no connection.

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "agent/base/units.h"
#include "agent/cluster/metrics/kubelet_usage.h"
#include "agent/cluster/metrics/wire.h"
#include "agent/cluster/routes.h"
#include "tests/unit/test_node.h"

namespace cristat::cluster {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr WallTime kNoon = FromUnixSeconds(1'767'268'800);
constexpr const char* kPods = "/apis/metrics.k8s.io/v1beta1/namespaces/shop/pods";
constexpr const char* kCustom = "/apis/custom.metrics.k8s.io/v1beta2/namespaces/shop";

auto ReceivingOnly(uint64_t bytes_per_second) {
  PodUsage pod;
  pod.metrics[PodMetricIndex(Figure::kReceiveRate)] = bytes_per_second;
  return pod.metrics;
}

std::shared_ptr<NodeUsage> UsageOf(const std::string& pod,
                                   const std::vector<std::string>& containers, uint64_t nano_cores,
                                   WallTime time = kNoon) {
  const auto count = static_cast<uint32_t>(containers.size());
  return std::make_shared<NodeUsage>(NodeUsage{
      .time = time,
      .age_ms = 0,
      .window_ms = 10'000,
      .node = {nano_cores, 4096},
      .layout =
          std::make_shared<UsageLayout>(UsageLayout{{{"shop", pod, "uid", 0, count}}, containers}),
      .pods = {{.age_ms = 0, .window_ms = 10'000, .metrics = ReceivingOnly(1500)}},
      .containers = std::vector<ResourceUsage>(count, {nano_cores, 2048})});
}

class Apis : public testing::Test {
 protected:
  Apis() {
    health_.is_ready = true;
    cluster_.PutNode({.name = "one"}, 1);
    AddPod("web", {"app"});
  }

  void AddPod(const std::string& name, std::vector<std::string> running, const char* node = "one") {
    cluster_.PutPod({"shop",
                     name,
                     "uid",
                     node,
                     kEpoch + 1ns,
                     {{{{"app", name}}}, std::move(running), {"setup"}}},
                    1);
  }

  void Push(std::shared_ptr<NodeUsage> usage, const char* node = "one") {
    cluster_.NodeNamed(node)->TakePush(std::move(usage), MonoNow());
  }

  // Returns the status, and then the body.
  std::string Get(const std::string& path, const std::string& query = "",
                  const std::string& accept = "") const {
    const net::Response response = routes_.Handle({.path = path, .query = query, .accept = accept});
    EXPECT_FALSE(response.should_retry) << "an HPA's worker would wait for 10 s";
    return absl::StrCat(response.status, " ", *response.body);
  }

  std::string Web() const { return Get(absl::StrCat(kPods, "/web")); }

  test::Clock clock_;
  Cluster cluster_;
  ServerHealth health_;
  Store store_;
  Ledger ledger_{cluster_, store_, health_};
  Archive archive_{"", cluster_, health_};
  Queries queries_{cluster_, ledger_, archive_, health_};
  Reports reports_{cluster_, ledger_, queries_, health_};
  Routes routes_{{&kResourceMetrics, &kCustomMetrics, &kExternalMetrics},
                 cluster_,
                 queries_,
                 reports_,
                 health_,
                 [] { return OwnUsage(); }};
};

TEST_F(Apis, APodHasTheFieldsOfMetricsServer) {
  Push(UsageOf("web", {"app"}, 250'000'000));
  EXPECT_EQ(Web(), R"(200 {"kind":"PodMetrics","apiVersion":"metrics.k8s.io/v1beta1","metadata":{)"
                   R"("name":"web","namespace":"shop","creationTimestamp":"2026-01-01T12:00:00Z"},)"
                   R"("timestamp":"2026-01-01T12:00:00Z","window":"10s","containers":[)"
                   R"({"name":"app","usage":{"cpu":"250m","memory":"2Ki"}}]})");
}

TEST_F(Apis, APodIsServedWholeOrNotAtAll) {
  AddPod("web", {"app", "sidecar"});
  Push(UsageOf("web", {"app"}, 1));
  EXPECT_THAT(Web(), HasSubstr(R"("reason":"NotFound")"));
  Push(UsageOf("web", {"app", "setup", "sidecar"}, 1));
  EXPECT_THAT(Web(), AllOf(HasSubstr("sidecar"), Not(HasSubstr("setup"))));
}

TEST_F(Apis, FiguresFromBeforeAContainersStartAreWholeWithoutIt) {
  cluster_.PutPod(
      {"shop", "web", "uid", "one", kEpoch + 1ns, {{}, {"app"}, {"setup"}}, {{"app", kNoon}}}, 1);
  Push(UsageOf("web", {"setup"}, 1));
  EXPECT_THAT(Web(), HasSubstr("setup"));
  Push(UsageOf("web", {"proxy", "setup"}, 1, kNoon + 1s));
  EXPECT_THAT(Web(), AllOf(HasSubstr("proxy"), Not(HasSubstr("setup"))));
  Push(UsageOf("web", {"proxy", "setup"}, 1, kNoon + 6s));
  EXPECT_THAT(Web(), HasSubstr("404 "));
}

TEST_F(Apis, NothingIsAnsweredWithNothingWhileTheServerDoesNotKnow) {
  const auto expect_all = [&](const char* status) {
    for (const std::string& path : std::vector<std::string>{
             kPods, absl::StrCat(kPods, "/web"), "/apis/metrics.k8s.io/v1/nodes",
             "/apis/metrics.k8s.io/v1/nodes/one", absl::StrCat(kCustom, "/pods/*/cpu_cores"),
             absl::StrCat(kCustom, "/metrics/cpu_cores"),
             "/apis/external.metrics.k8s.io/v1beta1/namespaces/any/namespace_cpu_cores"}) {
      EXPECT_THAT(Get(path), testing::StartsWith(status)) << path;
    }
  };
  cluster_.PutPod({"shop", "web", "uid", "one"}, 1);
  cluster_.PutNode({.name = "one", .is_ready = true}, 1);
  expect_all("503");
  EXPECT_THAT(Get(kPods, "labelSelector=other"), HasSubstr(R"("items":[])"));
  cluster_.SetStale(true);
  Push(UsageOf("web", {"app"}, 1));
  expect_all("200");
  cluster_.RemovePodsBefore(2);
  cluster_.RemoveNodesBefore(2);
  expect_all("503");
}

TEST_F(Apis, ATablesRowsHaveWhatWasAskedOfTheirObjects) {
  Push(UsageOf("web", {"app"}, 1));
  const auto table = [&](const char* query) {
    return Get(kPods, query, "application/json;as=Table;v=v1;g=meta.k8s.io,application/json");
  };
  EXPECT_THAT(table(""), HasSubstr(R"("object":{"kind":"PartialObjectMetadata")"));
  EXPECT_THAT(table("includeObject=Object"),
              AllOf(HasSubstr(R"("object":{"kind":"PodMetrics")"), HasSubstr("containers")));
  EXPECT_THAT(table("includeObject=None"), HasSubstr(R"("object":null)"));
  EXPECT_THAT(table("includeObject=all"), HasSubstr("400 "));
}

TEST_F(Apis, OnlyItsOwnNodeSpeaksForAPod) {
  Push(UsageOf("web", {"app"}, 1), "other");
  EXPECT_THAT(Web(), HasSubstr("404"));
}

TEST_F(Apis, AnEarlierPodOfTheSameNameDoesNotCount) {
  Push(UsageOf("web", {"app"}, 1));
  cluster_.PutPod({"shop", "web", "new-uid", "one"}, 1);
  EXPECT_THAT(Web(), HasSubstr("404"));
}

TEST_F(Apis, ASilentNodeExpires) {
  Push(UsageOf("web", {"app"}, 1));
  clock_.Advance(kUsageLifetime - 1s);
  EXPECT_THAT(Web(), HasSubstr("200 "));
  clock_.Advance(2s);
  EXPECT_THAT(Web(), HasSubstr("404 "));
  EXPECT_THAT(Get("/apis/metrics.k8s.io/v1/nodes"), HasSubstr(R"("items":[])"));
}

TEST_F(Apis, TheLastAgentsFiguresBridgeANewOnesFirstWindow) {
  Push(UsageOf("web", {"app"}, 7));
  const auto cold = UsageOf("web", {"app"}, 9, kNoon + 1s);
  cold->window_ms = cold->pods[0].window_ms = std::nullopt;
  Push(cold);
  Push(cold);
  EXPECT_THAT(Web(), HasSubstr("7n"));
  const auto warm = UsageOf("web", {"app"}, 8, kNoon + 10s);
  warm->pods[0].metrics = {};
  Push(warm);
  EXPECT_THAT(Web(), HasSubstr("8n"));
  EXPECT_THAT(Get(absl::StrCat(kCustom, "/pods/web/received_bytes_per_second")),
              HasSubstr(R"("value":"1500")"));
}

TEST_F(Apis, ANamespaceIsNeverOnlyAPart) {
  const std::string path = absl::StrCat(kCustom, "/metrics/cpu_cores");
  const std::string external =
      "/apis/external.metrics.k8s.io/v1beta1/namespaces/any/namespace_cpu_cores";
  Push(UsageOf("web", {"app"}, 100'000'000));
  AddPod("db", {"app"}, "other");
  EXPECT_THAT(Get(path), AllOf(HasSubstr("503 "), HasSubstr("incomplete")));
  EXPECT_THAT(Get(external, "labelSelector=namespace%3Dshop"), HasSubstr("503 "));
  Push(UsageOf("db", {"app"}, 50'000'000), "other");
  EXPECT_THAT(Get(path), HasSubstr(R"("value":"150m")"));
  EXPECT_THAT(Get(external, "labelSelector=namespace%3Dshop"), HasSubstr(R"("value":"150m")"));
  EXPECT_THAT(Get(absl::StrCat(kCustom, "/metrics/cpu_throttled_ratio")), HasSubstr("404 "));
}

TEST_F(Apis, SelectorsSelect) {
  Push(UsageOf("web", {"app"}, 1));
  for (const char* query : {"labelSelector=app+in+(web,db)", "fieldSelector=metadata.name%3Dweb",
                            "limit=500", "fieldSelector=metadata.namespace!%3Dother"}) {
    EXPECT_THAT(Get(kPods, query), HasSubstr(R"("name":"web")")) << query;
  }
  for (const char* query : {"labelSelector=!app", "fieldSelector=metadata.name!=web"}) {
    EXPECT_THAT(Get(kPods, query), HasSubstr(R"("items":[])")) << query;
  }
}

TEST_F(Apis, WhatCannotBeAnsweredIsRefusedWithItsCause) {
  EXPECT_THAT(Get(kPods, "labelSelector=a+in+b"),
              AllOf(HasSubstr("400 "), HasSubstr("labelSelector: expected")));
  EXPECT_THAT(Get(kPods, "labelSelector=%zz"), HasSubstr("400 "));
  EXPECT_THAT(Get(kPods, "labelSelector=" + std::string(9000, 'a')), HasSubstr("8 KiB"));
  EXPECT_THAT(Get(kPods, "fieldSelector=spec.nodeName=one"), HasSubstr("expected metadata.name"));
  EXPECT_THAT(Get(kPods, "watch=true"), HasSubstr("405 "));
  EXPECT_THAT(Get(absl::StrCat(kCustom, "/pods/*/requests")), HasSubstr("only cpu_cores, "));
  for (const char* path :
       {"/apis", "/apis/metrics.k8s.io/v2/pods", "/apis/metrics.k8s.io/v1/pods/web",
        "/apis/metrics.k8s.io/v1/nodes/one/more"}) {
    EXPECT_THAT(Get(path), HasSubstr("404 ")) << path;
  }
  health_.is_ready = false;
  EXPECT_THAT(Get(kPods), HasSubstr("503 "));
}

TEST_F(Apis, ANewListRemovesWhatItLacks) {
  Push(UsageOf("web", {"app"}, 1));
  cluster_.RemovePodsBefore(2);
  cluster_.RemoveNodesBefore(2);
  cluster_.Tidy();
  EXPECT_EQ(cluster_.CountPods(), 0);
  EXPECT_TRUE(cluster_.Nodes().empty() && cluster_.Namespaces().empty());
}

TEST(ApiRequests, AreReviewedAsKubernetesDoes) {
  const auto described = [](const std::string& path, const std::string& query = "") {
    return ActionOf({.path = "/apis/g/v" + path, .query = query}).Describe();
  };
  EXPECT_EQ(described(""), "get /apis/g/v");
  EXPECT_EQ(described("/nodes"), "list nodes.g");
  EXPECT_EQ(described("/pods", "watch=1"), "watch pods.g");
  EXPECT_EQ(described("/namespaces/a/pods", "fieldSelector=metadata.name=b"),
            "list pods.g of b in a");
  EXPECT_EQ(described("/namespaces/a/pods/*/m"), "get pods.g/m of * in a");
  EXPECT_EQ(described("/namespaces/a/metrics/m"), "get metrics.g of m in a");
  EXPECT_EQ(described("/namespaces/a"), "get namespaces.g of a in a");
}

TEST(Quantities, AreCanonical) {
  EXPECT_EQ(BillionthsQuantity(0), "0");
  EXPECT_EQ(BillionthsQuantity(250'000'001), "250000001n");
  EXPECT_EQ(BillionthsQuantity(2'000'000'000), "2");
  EXPECT_EQ(BytesQuantity(73'000 << 10), "73000Ki");
  EXPECT_EQ(BytesQuantity(1025), "1025");
  EXPECT_EQ(BytesQuantity(500'000'000'000), "488281250Ki");
  EXPECT_EQ(MemoryQuantity(500e9), "500G");
  EXPECT_EQ(MemoryQuantity(3 << 29), "1536Mi");
  EXPECT_EQ(CpuQuantity(2), "2000m");
}

TEST(Pods, AStaticOneHasTheRuntimesUidAndASidecarIsNoFinishedContainer) {
  rapidjson::Document json;
  kube::Parse(R"({"metadata":{"uid":"a","annotations":{"kubernetes.io/config.mirror":"b"},
      "labels":{"k\"":"v"}},
      "spec":{"initContainers":[{"name":"setup"},{"name":"proxy","restartPolicy":"Always"}]},
      "status":{"initContainerStatuses":[{"name":"setup"},{"name":"proxy"}],
      "containerStatuses":[{"name":"app","state":{"running":{}}},{"name":"down"}]}})",
              json);
  const PodObject pod = ReadPod(json);
  EXPECT_EQ(pod.uid, "b");
  EXPECT_EQ(pod.traits.labels.json, R"({"k\"":"v"})");
  EXPECT_THAT(pod.traits.running, testing::ElementsAre("app"));
  EXPECT_THAT(pod.traits.finished_init, testing::ElementsAre("setup"));
}

TEST(Pods, OnlyARecentRestartIsALateStart) {
  const std::string now = absl::FormatTime(absl::FromChrono(WallNow()));
  rapidjson::Document json;
  kube::Parse(absl::StrFormat(R"({"status":{"containerStatuses":[
      {"name":"first","restartCount":0,"state":{"running":{"startedAt":"%1$s"}}},
      {"name":"again","restartCount":1,"state":{"running":{"startedAt":"%1$s"}}},
      {"name":"old","restartCount":1,"state":{"running":{"startedAt":"2020-01-01T00:00:00Z"}}}]}})",
                              now),
              json);
  EXPECT_THAT(ReadPod(json).late_starts,
              testing::ElementsAre(testing::Field(&LateStart::container, "again")));
}

TEST(KubeletScrapes, GiveRatesOnlyWithinOneLifeOfAContainer) {
  KubeletUsage kubelet;
  const auto millicores = [&](double cpu_seconds, int second, int started) -> int64_t {
    const char* labels = R"({container="app",namespace="shop",pod="web"})";
    const NodeUsage usage =
        kubelet
            .Add(absl::StrFormat("# HELP container_cpu_usage_seconds_total Some text\n"
                                 "container_cpu_usage_seconds_total%1$s %2$g %3$d000\n"
                                 "container_memory_working_set_bytes%1$s 1e+06 %3$d000\n"
                                 "container_start_time_seconds%1$s %4$d\n",
                                 labels, cpu_seconds, second, started),
                 kEpoch)
            .value();
    const Count nano_cores = usage.containers.at(0).nano_cores;
    return nano_cores ? static_cast<int64_t>(*nano_cores / 1'000'000) : -1;
  };
  EXPECT_EQ(millicores(50, 1000, 1), -1);
  EXPECT_EQ(millicores(55, 1010, 1), 500);
  EXPECT_EQ(millicores(55, 1010, 1), 500) << "kubelet has no newer sample";
  EXPECT_EQ(millicores(57, 1011, 1), 500) << "a second is too short a window";
  EXPECT_EQ(millicores(57, 1020, 1), 200);
  EXPECT_EQ(millicores(1, 1030, 1029), -1) << "it has just restarted";
  EXPECT_EQ(millicores(3, 1060, 1045), 200) << "it has restarted 15 s ago";
  EXPECT_EQ(millicores(0, 1070, 1045), -1) << "kubelet does not know";
  EXPECT_THAT(kubelet.Add("<html>", kEpoch).status().message(), HasSubstr("no figures"));
  EXPECT_THAT(kubelet.Add("node_cpu_usage_seconds_total x", kEpoch).status().message(),
              HasSubstr("cannot read"));
}

}  // namespace
}  // namespace cristat::cluster
