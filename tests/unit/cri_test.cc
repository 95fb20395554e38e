// What the CRI calls are answered with, as Protobuf's own classes read it.

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/node/sampler.h"
#include "agent/node/sampling/scheduler.h"
#include "agent/node/serve/methods.h"
#include "agent/node/serve/stats_service.h"
#include "agent/node/views/wire_writer.h"
#include "proto/cri.pb.h"
#include "tests/unit/test_node.h"

namespace cristat::test {
namespace {

using Ids = std::vector<std::string>;
using runtime::RequestFor;

serve::Method MethodNamed(absl::string_view name) {
  return serve::FindMethod(absl::StrCat(runtime::kRuntimeService, name));
}

template <typename Response>
Ids IdsIn(const Response& response) {
  Ids ids;
  ids.reserve(response.items_size());
  for (const auto& item : response.items()) ids.push_back(item.attributes().id());
  std::ranges::sort(ids);
  return ids;
}

class CriAnswers : public testing::Test {
 protected:
  explicit CriAnswers(bool is_standalone = false) : node_(Version::kV2, 1000, is_standalone) {
    web_.id = "5a1";
    db_.id = "5a2";
    a_.id = "abc1";
    b_.id = "abd2";
    c_.id = "e3";
    web_.labels = a_.labels = {{"app", "web"}, {"tier", "front"}};
    db_.labels = c_.labels = {{"app", "db"}, {"tier", "front"}};
  }

  void Sweep() {
    node_.Publish();
    node_.Sweep({MakeCpuCollector, MakeMemoryCollector, MakePidsCollector, MakePressureCollector});
  }

  serve::StatsService::Reply Ask(absl::string_view method, const std::string& request = "") {
    return service_->Answer(MethodNamed(method), request, node_.frame().get());
  }

  // Encoding it again gives as many bytes only if none was wasted.
  template <typename Response>
  Response Decode(absl::string_view method, const std::string& request = "") {
    const SharedBytes bytes = Ask(method, request).value().value();
    Response response;
    EXPECT_TRUE(response.ParseFromString(*bytes));
    EXPECT_EQ(response.ByteSizeLong(), bytes->size());
    return response;
  }

  v1::ContainerStats StatsOf(const Container& container) {
    const auto reply =
        Decode<v1::ContainerStatsResponse>("ContainerStats", RequestFor(container.id));
    return reply.items().at(0);
  }

  v1::LinuxSandboxStats StatsOf(const Sandbox& pod) {
    const auto reply = Decode<v1::SandboxStatsResponse>("PodSandboxStats", RequestFor(pod.id));
    return reply.items().at(0).linux_stats();
  }

  template <typename Request>
  static Request Filtered(const std::string& id, const Labels& labels) {
    Request request;
    request.mutable_filter()->set_id(id);
    for (const auto& [key, value] : labels) {
      v1::Pair& pair = *request.mutable_filter()->add_labels();
      pair.set_key(key);
      pair.set_value(value);
    }
    return request;
  }

  Ids Containers(const std::string& id = "", const std::string& pod = "",
                 const Labels& labels = {}) {
    auto request = Filtered<v1::ContainerStatsRequest>(id, labels);
    request.mutable_filter()->set_sandbox_id(pod);
    return IdsIn(
        Decode<v1::ContainerStatsResponse>("ListContainerStats", request.SerializeAsString()));
  }

  Ids Pods(const std::string& id = "", const Labels& labels = {}) {
    return IdsIn(Decode<v1::SandboxStatsResponse>(
        "ListPodSandboxStats", Filtered<v1::SandboxStatsRequest>(id, labels).SerializeAsString()));
  }

  Node node_;
  Sandbox& web_ = node_.AddPod("web");
  Sandbox& db_ = node_.AddPod("db");
  Container& a_ = node_.AddContainer(web_, "a", {.memory = 10 * kMiB, .processes = 1});
  Container& b_ = node_.AddContainer(web_, "b", {.memory = 50 * kMiB, .processes = 11});
  Container& c_ = node_.AddContainer(db_, "c");
  std::optional<serve::StatsService> service_{std::in_place, node_.store,
                                              serve::StatsService::Options()};
};

TEST_F(CriAnswers, EveryFieldOfAContainerHoldsItsFigure) {
  b_.target.live = c_.target.live = false;  // Running without values, they would be handed back.
  a_.attempt = 2;
  a_.annotations = {{"note", std::string(20'000, 'x')}};
  node_.rest.layer_filesystem = "/layers";
  node_.Publish();
  node_.Put(&Frame::cpu, a_.target,
            {{.usage_ns = 1, .nano_cores = 77, .mean_nano_cores = 2}, FromUnixNanos(101)});
  node_.Put(&Frame::memory, a_.target,
            {{.usage = 1000,
              .rss = 3,
              .inactive_file = 300,
              .swap = 4,
              .page_faults = 5,
              .major_page_faults = 6,
              .limits = {.limit = 4000, .swap_limit = 14}},
             FromUnixNanos(102)});
  node_.Put(&Frame::pressure, a_.target,
            {{Pressure{{7, 0.5, 1.5, 2.5}}, Pressure{{8}, Stall{9}}, Pressure{{11}}},
             FromUnixNanos(103)});
  node_.Put(&Frame::writable_layers, a_.target, {{{12, 13}}, FromUnixNanos(104)});

  const v1::ContainerStats stats = StatsOf(a_);
  EXPECT_EQ(stats.attributes().metadata().name(), "a");
  EXPECT_EQ(stats.attributes().metadata().attempt(), 2);
  EXPECT_EQ(stats.attributes().labels().at(1).value(), "front");
  EXPECT_EQ(stats.attributes().annotations().at(0).value().size(), 20'000);
  EXPECT_EQ(stats.cpu().time(), 101);
  EXPECT_EQ(stats.cpu().usage_ns().value(), 1);
  EXPECT_EQ(stats.cpu().nano_cores().value(), 2);
  EXPECT_EQ(stats.cpu().pressure().some().total_ns(), 7);
  EXPECT_EQ(stats.cpu().pressure().some().avg10(), 0.5);
  EXPECT_EQ(stats.cpu().pressure().some().avg60(), 1.5);
  EXPECT_EQ(stats.cpu().pressure().some().avg300(), 2.5);
  EXPECT_FALSE(stats.cpu().pressure().has_full());
  EXPECT_EQ(stats.memory().time(), 102);
  EXPECT_EQ(stats.memory().usage().value(), 1000);
  EXPECT_EQ(stats.memory().working_set().value(), 700);
  EXPECT_EQ(stats.memory().available().value(), 3300);
  EXPECT_EQ(stats.memory().rss().value(), 3);
  EXPECT_EQ(stats.memory().page_faults().value(), 5);
  EXPECT_EQ(stats.memory().major_page_faults().value(), 6);
  EXPECT_EQ(stats.memory().pressure().full().total_ns(), 9);
  EXPECT_EQ(stats.swap().usage().value(), 4);
  EXPECT_EQ(stats.swap().available().value(), 10);
  EXPECT_EQ(stats.io().time(), 103);
  EXPECT_EQ(stats.io().pressure().some().total_ns(), 11);
  EXPECT_EQ(stats.writable_layer().time(), 104);
  EXPECT_EQ(stats.writable_layer().id().mount_point(), "/layers");
  EXPECT_EQ(stats.writable_layer().used_bytes().value(), 12);
  EXPECT_EQ(stats.writable_layer().used_inodes().value(), 13);
}

TEST_F(CriAnswers, AZeroIsPresentAndWhatIsUnknownIsAbsent) {
  Sweep();
  const v1::ContainerStats stats = StatsOf(c_);
  EXPECT_TRUE(stats.cpu().has_usage_ns());
  EXPECT_TRUE(stats.memory().has_working_set());
  EXPECT_FALSE(stats.cpu().has_nano_cores());
  EXPECT_FALSE(stats.memory().has_available());
  EXPECT_FALSE(stats.memory().has_rss());
  EXPECT_FALSE(stats.has_swap());
  EXPECT_FALSE(stats.has_writable_layer());
}

TEST_F(CriAnswers, APodHasTheMemoryAndProcessesOfItsContainers) {
  Sweep();
  const v1::LinuxSandboxStats stats = StatsOf(web_);
  EXPECT_EQ(stats.memory().usage().value(), 60 * kMiB);
  EXPECT_EQ(stats.process().count().value(), 12);
  EXPECT_EQ(stats.containers().at(0).memory().usage().value(), 10 * kMiB);
  EXPECT_EQ(stats.containers().at(1).memory().usage().value(), 50 * kMiB);
}

TEST_F(CriAnswers, APodHasANetworkUnlessItIsTheHosts) {
  Sweep();
  node_.Put(&Frame::network, web_.pod,
            {{{{"eth0", {1, 0, 2}, {3, 0, 4}}, {"net1"}}}, FromUnixNanos(105)});
  const v1::NetworkUsage network = StatsOf(web_).network();
  EXPECT_EQ(network.time(), 105);
  EXPECT_EQ(network.default_interface().received_bytes().value(), 1);
  EXPECT_EQ(network.default_interface().receive_errors().value(), 2);
  EXPECT_EQ(network.default_interface().sent_bytes().value(), 3);
  EXPECT_EQ(network.default_interface().send_errors().value(), 4);
  EXPECT_EQ(network.interfaces().at(1).name(), "net1");
  web_.host_network = true;
  Sweep();
  EXPECT_FALSE(StatsOf(web_).has_network());
}

TEST_F(CriAnswers, AContainerThatHasJustGoneIsLeftOutAndItsNeighboursStay) {
  Sweep();
  node_.RemoveCgroup(b_.target.cgroup);
  node_.Sweep({MakeMemoryCollector});
  EXPECT_EQ(Containers(), (Ids{"abc1", "e3"}));
  EXPECT_EQ(StatsOf(web_).containers_size(), 1);
  EXPECT_EQ(StatsOf(web_).process().count().value(), 1);
  EXPECT_FALSE(Ask("ContainerStats", RequestFor(b_.id)));
}

TEST_F(CriAnswers, AnExitedContainerIsListedWithoutUsageAndAStoppedPodIsNot) {
  Sweep();
  c_.target.live = db_.pod.live = false;
  Sweep();
  const auto stats = Decode<v1::ContainerStatsResponse>("ListContainerStats");
  ASSERT_EQ(IdsIn(stats), (Ids{"abc1", "abd2", "e3"}));
  for (const v1::ContainerStats& item : stats.items()) {
    EXPECT_EQ(item.has_cpu(), item.attributes().id() != c_.id);
  }
  EXPECT_EQ(Pods(), Ids{"5a1"});
}

TEST_F(CriAnswers, TheStartOfAnIdCountsIfItIsTheStartOfNoOther) {
  Sweep();
  EXPECT_EQ(Containers("abc"), Ids{"abc1"});
  EXPECT_EQ(Containers("ab"), Ids{});
  EXPECT_EQ(Containers("bc1"), Ids{});
  EXPECT_EQ(Containers("", "5a1"), (Ids{"abc1", "abd2"}));
  EXPECT_EQ(Containers("", "5a"), Ids{});
  EXPECT_EQ(Pods("5a2"), Ids{"5a2"});
  EXPECT_EQ(Pods("5"), Ids{});
  EXPECT_TRUE(Ask("ContainerStats", RequestFor("e")));
}

TEST_F(CriAnswers, EveryPartOfAFilterMustMatch) {
  Sweep();
  EXPECT_EQ(Containers("", "", {{"tier", "front"}}), (Ids{"abc1", "e3"}));
  EXPECT_EQ(Containers("", "", {{"tier", "front"}, {"app", "db"}}), Ids{"e3"});
  EXPECT_EQ(Containers("", "", {{"app", ""}}), Ids{});
  EXPECT_EQ(Containers("e3", "5a1"), Ids{});
  EXPECT_EQ(Pods("", {{"app", "web"}}), Ids{"5a1"});
  EXPECT_EQ(Pods("5a2", {{"app", "web"}}), Ids{});
  EXPECT_EQ(Containers().size(), 3) << "no filtered reply is kept for the whole list";
}

TEST_F(CriAnswers, AListIsEncodedOnceForEachFrameAndStaysAsItWas) {
  Sweep();
  const SharedBytes first = **Ask("ListContainerStats");
  const std::string copy(first->data(), first->size());
  EXPECT_EQ(**Ask("StreamContainerStats"), first);
  for (const Container* container : {&a_, &b_}) {
    node_.Unlist(*container);
    Sweep();
    Containers();
  }
  EXPECT_EQ(Containers(), Ids{"e3"});
  EXPECT_EQ(*first, copy);
}

constexpr const char* kIdsOfNothing[] = {"", "ab", "5a", "unknown"};

TEST_F(CriAnswers, ErrorsAreLeftToTheRuntime) {
  Sweep();
  for (const char* id : kIdsOfNothing) {
    EXPECT_FALSE(Ask("ContainerStats", RequestFor(id))) << id;
    const bool is_kubelets_probe = *id == '\0';
    EXPECT_EQ(Ask("PodSandboxStats", RequestFor(id)).has_value(), is_kubelets_probe) << id;
  }
  EXPECT_FALSE(Ask("ListContainerStats", "\xff"));
  EXPECT_FALSE(service_->Handles(MethodNamed("ListContainers")));
}

class StandaloneCriAnswers : public CriAnswers {
 protected:
  StandaloneCriAnswers() : CriAnswers(/*is_standalone=*/true) {}
};

TEST_F(StandaloneCriAnswers, ErrorsAreItsOwn) {
  Sweep();
  for (const char* id : kIdsOfNothing) {
    EXPECT_TRUE(absl::IsNotFound(Ask("ContainerStats", RequestFor(id)).value().status())) << id;
    EXPECT_TRUE(absl::IsNotFound(Ask("PodSandboxStats", RequestFor(id)).value().status())) << id;
  }
  EXPECT_TRUE(absl::IsInvalidArgument(Ask("ListContainerStats", "\xff").value().status()));
}

TEST_F(CriAnswers, WhatCannotBeAnsweredRightlyIsHandedBack) {
  const serve::Method list = MethodNamed("ListContainerStats");
  Sweep();
  EXPECT_TRUE(service_->Answer(list, "", node_.frame().get()));
  EXPECT_FALSE(service_->Answer(list, "", nullptr));
  EXPECT_FALSE(serve::StatsService(node_.store, {.has_essentials = false})
                   .Answer(list, "", node_.frame().get()));
  node_.rest.layout_unknown = true;
  Sweep();
  EXPECT_FALSE(Ask("ListContainerStats"));
  EXPECT_TRUE(Ask("ListPodSandboxMetrics")) << "the runtime's would not fit the descriptors";
}

TEST_F(CriAnswers, StatsAreHandedBackForAsLongAsACollectorIsStalled) {
  Clock clock(Clock::kRunning);
  std::atomic<bool> hangs = false;
  std::atomic<bool> is_stuck = false;
  const ReadHook hang([&](absl::string_view path) {
    if (!hangs || !absl::EndsWith(path, web_.uid + "/memory.stat")) return 0;
    is_stuck = true;
    Eventually([&] { return !hangs; });
    return 0;
  });
  node_.Publish();
  const auto scheduler =
      node_.Schedule(Plan::Parse(AllSubsystems(), {"cpu=1h,memory=10ms"}, {"disk"}).value());
  ASSERT_TRUE(node_.store.AwaitComplete(MonoNow() + 20s));
  EXPECT_TRUE(Ask("ListContainerStats"));

  hangs = true;
  EXPECT_TRUE(Eventually([&] { return is_stuck.load(); }));
  clock.Advance(5s);
  EXPECT_FALSE(Ask("ListContainerStats"));
  EXPECT_FALSE(Ask("PodSandboxStats", RequestFor(web_.id)));

  hangs = false;
  EXPECT_TRUE(Eventually([&] {
    clock.Advance(50ms);
    scheduler->InventoryChanged();  // makes it look at the clock
    return Ask("ListContainerStats").has_value();
  }));
}

TEST_F(CriAnswers, EachMetricFitsItsDescriptor) {
  node_.Set(a_, {.cpu_ns = 2'900'000'000});
  Sweep();
  std::map<std::string, int> label_counts;
  const auto descriptors = Decode<v1::MetricDescriptorsResponse>("ListMetricDescriptors");
  for (const v1::MetricDescriptor& descriptor : descriptors.items()) {
    EXPECT_TRUE(label_counts.emplace(descriptor.name(), descriptor.label_keys_size()).second);
  }
  std::map<std::string, uint64_t> cpu_seconds;
  const auto check = [&](const auto& owner) {
    for (const v1::Metric& metric : owner.metrics()) {
      EXPECT_EQ(metric.label_values_size(), label_counts.at(metric.name())) << metric.name();
      if (metric.name() != "container_cpu_usage_seconds_total") continue;
      cpu_seconds[owner.id()] = metric.value().value();
    }
  };
  const auto metrics = Decode<v1::SandboxMetricsResponse>("ListPodSandboxMetrics");
  for (const v1::SandboxMetrics& pod : metrics.items()) {
    check(pod);
    std::ranges::for_each(pod.containers(), check);
  }
  EXPECT_EQ(cpu_seconds,
            (std::map<std::string, uint64_t>{
                {"", 0}, {"5a1", 2}, {"5a2", 0}, {"abc1", 2}, {"abd2", 0}, {"e3", 0}}));
}

TEST_F(StandaloneCriAnswers, ItListsWhatItFoundAndDoesNotPassForAReadyRuntime) {
  EXPECT_TRUE(absl::IsUnavailable(Ask("ListContainers").value().status()));
  Sweep();
  EXPECT_EQ(Decode<v1::ListContainersResponse>("ListContainers").items_size(), 3);
  EXPECT_EQ(Decode<v1::ListSandboxesResponse>("ListPodSandbox").items_size(), 2);
  EXPECT_FALSE(Decode<v1::RuntimeStatusResponse>("Status").status().conditions().at(0).status());
  EXPECT_FALSE(service_->Handles(MethodNamed("RunPodSandbox")));
}

TEST(WireWriter, WritesRandomMessagesAsProtobufDoes) {
  std::mt19937_64 random(3);
  const auto number = [&] { return random() >> random() % 64 >> random() % 2; };
  std::string bytes;  // reused, as replies are
  for (int round = 0; round < 500; ++round) {
    v1::SandboxMetrics expected;
    {
      WireWriter out(bytes);
      for (uint64_t left = random() % 4; left > 0; --left) {
        v1::Metric& metric = *expected.add_metrics();
        // Around the sizes at which a length takes another byte.
        metric.set_name(std::string((random() % 2 == 0 ? 100 : 16'350) + random() % 40, 'x'));
        metric.set_time(static_cast<int64_t>(number()));
        const Count value = random() % 4 == 0 ? Count() : number();
        if (value) metric.mutable_value()->set_value(*value);
        out.Message(v1::SandboxMetrics::kMetricsFieldNumber, [&] {
          out.Bytes(v1::Metric::kNameFieldNumber, metric.name());
          out.Integer(v1::Metric::kTimeFieldNumber, metric.time());
          out.Number(v1::Metric::kValueFieldNumber, value);
        });
      }
    }
    ASSERT_TRUE(bytes == expected.SerializeAsString()) << "round " << round;
  }
}

TEST(ReadOnly, AllowsListsAndStats) {
  for (const char* name :
       {"Version", "Status", "ListContainers", "ListPodSandbox", "ContainerStats",
        "ListPodSandboxStats", "StreamContainerStats", "ListPodSandboxMetrics"}) {
    EXPECT_TRUE(serve::IsReadOnly(MethodNamed(name), "")) << name;
  }
  EXPECT_TRUE(serve::IsReadOnly(serve::FindMethod("/runtime.v1.ImageService/ListImages"), ""));
}

TEST(ReadOnly, RefusesWhatChangesAnythingAndWhatItDoesNotKnow) {
  for (const char* name :
       {"RunPodSandbox", "StopContainer", "RemoveContainer", "Exec", "ExecSync", "Attach",
        "PortForward", "UpdateContainerResources", "ReopenContainerLog", "CheckpointContainer",
        "GetContainerEvents", "ListImages", "Version/", "version", "AddedNextYear", ""}) {
    EXPECT_FALSE(serve::IsReadOnly(MethodNamed(name), "")) << name;
  }
  for (const char* path :
       {"/runtime.v1.ImageService/PullImage", "/runtime.v1.ImageService/RemoveImage",
        "/runtime.v1alpha2.RuntimeService/Version", "/containerd.Containers/List", "Version"}) {
    EXPECT_FALSE(serve::IsReadOnly(serve::FindMethod(path), "")) << path;
  }
}

TEST(ReadOnly, RefusesAVerboseStatusHoweverItIsEncoded) {
  using std::string_literals::operator""s;
  for (const serve::Method& method :
       {MethodNamed("ContainerStatus"), MethodNamed("PodSandboxStatus"),
        serve::FindMethod("/runtime.v1.ImageService/ImageStatus")}) {
    EXPECT_TRUE(serve::IsReadOnly(method, RequestFor("abc")));
    for (const std::string& request :
         {RequestFor("abc", /*verbose=*/true),
          "\x10\x00\x10\x01"s,                  // the later value counts
          "\x10\x80\x80\x80\x80\x10"s,          // true only beyond 32 bits
          "\x90\x00\x01"s,                      // a padded tag
          "\x10\x01\x90\x80\x80\x80\x10\x00"s,  // false under a tag that only C++ cuts to field 2
          "\x10\x01\xff"s}) {
      EXPECT_FALSE(serve::IsReadOnly(method, request)) << testing::PrintToString(request);
    }
  }
  EXPECT_FALSE(serve::IsReadOnly(MethodNamed("Status"), "\x08\x01"));
}

}  // namespace
}  // namespace cristat::test
