// From frames to usage, and through the reports of a push.

#include <gmock/gmock.h>

#include <random>

#include "agent/history/wire/reports.h"
#include "agent/model/moment_maker.h"
#include "agent/model/usage_meter.h"
#include "tests/unit/test_node.h"

namespace cristat::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Meter : public testing::Test {
 protected:
  Container& Start(const std::string& name, double cores, uint32_t attempt = 0, Duration age = 0s) {
    Container& container = node_.AddContainer(pod_, name);
    container.attempt = attempt;
    container.created_at = WallNow() - age;
    loads_[&container] = {cores, cores * InSeconds(age)};
    node_.Publish();
    return container;
  }

  void End(const Container& container) {
    node_.Unlist(container);
    loads_.erase(&container);
    node_.Publish();
  }

  // Lets a second pass. Returns the pod's millicores if it may be served, and otherwise -1.
  int Tick(Duration window = 10s) {
    clock_.Advance(1s);
    Samples<Cpu> cpu;
    Samples<Memory> memory;
    const auto put = [&](Key key, double seconds) {
      cpu.Emplace(key, Sample<Cpu>{{static_cast<uint64_t>(seconds * 1e9)}, WallNow()});
      memory.Emplace(key, Sample<Memory>{{.usage = kMiB, .inactive_file = 0}, WallNow()});
    };
    put(node_.root.key, ++node_seconds_);
    for (auto& [container, load] : loads_) {
      if (container != unread_) put(container->target.key, load.seconds += load.cores);
    }
    node_.store.Publish(&Frame::cpu, std::move(cpu));
    node_.store.Publish(&Frame::memory, std::move(memory));
    meter_.Add(moments_.Make(*node_.frame(), WallNow()), Instant::Now());
    usage_ = meter_.Measure(window);
    if (!usage_.pods.at(0).window_ms) return -1;
    uint64_t nano_cores = 0;
    for (const ResourceUsage& container : usage_.containers) {
      nano_cores += container.nano_cores.value();
    }
    return static_cast<int>(std::lround(static_cast<double>(nano_cores) / 1e6));
  }

  std::vector<int> Run(int seconds, Duration window = 10s) {
    std::vector<int> results(seconds);
    std::ranges::generate(results, [&] { return Tick(window); });
    return results;
  }

  struct Load {
    double cores;
    double seconds;
  };

  Clock clock_;
  Node node_;
  const Sandbox& pod_ = node_.AddPod("web");
  std::map<const Container*, Load> loads_;
  const Container* unread_ = nullptr;
  double node_seconds_ = 0;
  MomentMaker moments_{UsageMeter::NeededFigures()};
  UsageMeter meter_;
  NodeUsage usage_;
};

TEST_F(Meter, ANewAgentWaitsForAWholeWindow) {
  Start("app", 0.2, 0, 1h);
  EXPECT_THAT(Run(5, 3s), ElementsAre(-1, -1, -1, 200, 200));
  EXPECT_TRUE(usage_.IsWarm());
  EXPECT_EQ(usage_.node.nano_cores, kBillion);
  EXPECT_EQ(usage_.pods[0].window_ms, 3000);
}

TEST_F(Meter, TheWindowSlidesEachSecond) {
  const Container& app = Start("app", 0, 0, 1h);
  Run(11);
  loads_[&app].cores = 1;
  EXPECT_THAT(Run(2), ElementsAre(100, 200));
  loads_[&app].cores = 0;
  EXPECT_THAT(Run(10), ElementsAre(200, 200, 200, 200, 200, 200, 200, 200, 100, 0));
}

TEST_F(Meter, ANewPodHasTheMeanOfItsLifeAfterASecond) {
  Start("app", 0.2);
  EXPECT_THAT(Run(2), ElementsAre(200, 200));
  EXPECT_EQ(usage_.pods[0].window_ms, 2000);
  Start("late", 0.3);
  EXPECT_EQ(Tick(), 300);
}

TEST_F(Meter, ARestartMakesNoSpikeAndNoGap) {
  const Container& first = Start("app", 0.1, 0, 1h);
  Run(11);
  End(first);
  EXPECT_THAT(Run(2), ElementsAre(90, 80));
  EXPECT_EQ(usage_.containers.at(0).working_set, 0);
  const Container& second = Start("app", 1, 1);
  unread_ = &second;
  EXPECT_EQ(Tick(), 70);
  unread_ = nullptr;
  EXPECT_EQ(Tick(), 160);
  EXPECT_EQ(usage_.pods[0].window_ms, 10'000);
}

TEST_F(Meter, APodOutlastsKubeletsFirstBackOffAndASlowStart) {
  const Container& first = Start("app", 0.1, 0, 1h);
  Run(11);
  End(first);
  EXPECT_THAT(Run(20), testing::Each(testing::Ge(0)));
  unread_ = &Start("app", 0.1, 2, 3s);
  EXPECT_EQ(Tick(), 0);
}

TEST_F(Meter, AYoungPodThatRestartsHasTheMeanOfItsLife) {
  const Container& first = Start("app", 0.2);
  Run(3);
  End(first);
  EXPECT_EQ(Tick(), 150);
  Start("app", 0.2, 1);
  EXPECT_EQ(Tick(), 160);
  EXPECT_EQ(usage_.pods[0].window_ms, 5000);
}

TEST_F(Meter, AContainerThatStaysDownIsLeftOut) {
  Start("app", 0.1, 0, 1h);
  const Container& job = Start("job", 0.5, 0, 1h);
  Run(11);
  End(job);
  EXPECT_EQ(Run(26).back(), 100);
  EXPECT_THAT(usage_.layout->containers, ElementsAre("app"));
}

TEST_F(Meter, APodIsNotServedInPart) {
  Start("app", 0.1, 0, 1h);
  const Container& sidecar = Start("sidecar", 0.1, 0, 1h);
  EXPECT_EQ(Run(11).back(), 200);
  unread_ = &sidecar;
  EXPECT_EQ(Tick(), -1);
}

TEST_F(Meter, AnAddedContainerHidesItsPodOnlyIfItStaysUnread) {
  Start("app", 0.1, 0, 1h);
  Run(11);
  unread_ = &Start("debugger", 0);
  EXPECT_THAT(Run(2), ElementsAre(100, 100));
  EXPECT_THAT(usage_.layout->containers, ElementsAre("app"));
  EXPECT_EQ(Run(2).back(), -1);
}

TEST(Moments, KeepAPodWithoutACgroupWhileItsContainersAreDown) {
  Node node;
  Sandbox& pod = node.AddPod("web");
  const auto rows = [&] {
    node.Publish();
    node.Put(&Frame::cpu, pod.pod, {{}, WallNow(), /*vanished=*/true});
    return MomentMaker().Make(*node.frame(), WallNow()).rows.size();
  };
  EXPECT_EQ(rows(), 1);
  pod.pod.cgroup.clear();
  EXPECT_EQ(rows(), 2);
}

TEST_F(Meter, AStepOfTheClockChangesNoRate) {
  Start("app", 0.2, 0, 1h);
  Run(11);
  for (const Duration step : {1h, -2h}) {
    clock_.StepWall(step);
    EXPECT_THAT(Run(12), testing::Each(200));
  }
}

NodeUsage RandomUsage(const std::shared_ptr<const UsageLayout>& layout, std::mt19937_64& random) {
  const auto figure = [&] {
    return random() % 4 == 0 ? Count() : random() >> (17 + random() % 47);
  };
  NodeUsage usage{.time = kEpoch + static_cast<int64_t>(random() >> 23) * 1ms,
                  .age_ms = figure(),
                  .window_ms = figure(),
                  .node = {figure(), figure()},
                  .layout = layout};
  for (size_t i = 0; i < layout->pods.size(); ++i) {
    usage.pods.push_back({figure(), figure()});
    std::ranges::generate(usage.pods.back().metrics, figure);
    usage.containers.push_back({figure(), figure()});
  }
  return usage;
}

std::shared_ptr<const UsageLayout> LayoutOf(uint32_t pods) {
  UsageLayout layout;
  for (uint32_t i = 0; i < pods; ++i) {
    layout.pods.push_back({"shop", "web-" + std::to_string(100'000 + i), "uid", i, 1});
    layout.containers.emplace_back("app");
  }
  return std::make_shared<UsageLayout>(layout);
}

TEST(Reports, AStreamGivesBackWhatWasSent) {
  std::mt19937_64 random(5);
  std::optional<NodeUsage> sent;
  std::optional<NodeUsage> got;
  auto layout = LayoutOf(3);
  for (int i = 0; i < 500; ++i) {
    if (random() % 10 == 0) layout = LayoutOf(random() % 6);
    const NodeUsage usage = RandomUsage(layout, random);
    push::v1::Report report;
    push::Encode(usage, sent ? &*sent : nullptr, report);
    sent = usage;
    got = push::Decode(report, got ? &*got : nullptr).value();
    ASSERT_EQ(std::tie(got->time, got->age_ms, got->window_ms, got->node, *got->layout, got->pods,
                       got->containers),
              std::tie(usage.time, usage.age_ms, usage.window_ms, usage.node, *layout, usage.pods,
                       usage.containers));
  }
}

TEST(Reports, WhatHasNotChangedIsNotSent) {
  std::mt19937_64 random(6);
  const NodeUsage usage = RandomUsage(LayoutOf(100), random);
  push::v1::Report report;
  push::Encode(usage, &usage, report);
  EXPECT_LT(report.ByteSizeLong(), 50);
}

TEST(Reports, ABadOneIsRefusedWithItsCause) {
  std::mt19937_64 random(7);
  const auto refusal = [&](uint32_t pods, void (*spoil)(push::v1::Report&)) {
    push::v1::Report report;
    push::Encode(RandomUsage(LayoutOf(pods), random), nullptr, report);
    spoil(report);
    return push::Decode(report, nullptr).status().ToString();
  };
  EXPECT_THAT(refusal(2, [](auto& r) { r.clear_layout(); }), HasSubstr("no layout"));
  EXPECT_THAT(refusal(2, [](auto& r) { r.add_pod_ages_ms(1); }), HasSubstr("does not fit"));
  EXPECT_THAT(refusal(1, [](auto& r) { r.clear_pod_ages_ms(), r.add_pod_ages_ms(-1); }),
              HasSubstr("range"));
  EXPECT_THAT(refusal(2, [](auto& r) { r.mutable_layout()->mutable_pods()->SwapElements(0, 1); }),
              HasSubstr("not sorted"));
  EXPECT_THAT(refusal(5001, [](auto&) {}), HasSubstr("at most 5000 pods"));
}

}  // namespace
}  // namespace cristat::test
