// Drives the tracker, the scheduler and every view from made-up collectors. This program links
// nothing of collectors/, cgroups/ or procfs/, so it shows where another system would come in.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <thread>

#include "tests/support/all_views.h"
#include "tests/support/made_up_node.h"

namespace cristat::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

template <typename Response>
Response Parsed(const std::string& bytes) {
  Response response;
  EXPECT_TRUE(response.ParseFromString(bytes));
  return response;
}

TEST(AnotherSystem, FeedsEveryView) {
  MadeUpNode node;
  node.tracker.Start();
  const std::shared_ptr<const Frame> frame = node.current.Await(MonoNow(), 20s);
  ASSERT_TRUE(frame);
  auto views = AllViews(*frame);
  for (const auto& [name, text] : views) {
    EXPECT_THAT(text, HasSubstr(name == "top --fold namespace" ? "lab" : "pod-0")) << name;
  }

  const auto containers = Parsed<v1::ContainerStatsResponse>(views["ListContainerStats"]);
  EXPECT_EQ(containers.items().at(0).cpu().usage_ns().value(), MadeUpNode::kCpuNs);
  const auto pods = Parsed<v1::SandboxStatsResponse>(views["ListPodSandboxStats"]);
  EXPECT_EQ(pods.items().at(0).linux_stats().memory().working_set().value(),
            MadeUpNode::kMemoryBytes);
  EXPECT_THAT(views["/stats/summary"], HasSubstr(R"("nodeName":"made-up")"));
  EXPECT_THAT(views["/stats/summary"], HasSubstr(R"("workingSetBytes":128974848)"));
  EXPECT_THAT(views["/metrics/resource"], HasSubstr("node_cpu_usage_seconds_total 7 "));
  EXPECT_THAT(views["/metrics/cadvisor"],
              ContainsRegex(R"(container_memory_usage_bytes\{container="app".*\} 128974848)"));
  EXPECT_THAT(views["top"], ContainsRegex("lab/pod-0/app +250m .* 123Mi"));
}

TEST(AnotherSystem, GetsItsNewPodsSampledAtOnce) {
  MadeUpNode node("cpu=1h,memory=1h");
  node.tracker.Start();
  ASSERT_TRUE(node.current.Await(MonoNow(), 20s));
  node.pods = 2;
  node.tracker.NoteChange();
  const std::shared_ptr<const Frame> frame = node.current.Await(MonoNow(), 20s);
  ASSERT_TRUE(frame);
  EXPECT_THAT(AllViews(*frame)["top"], ContainsRegex("lab/pod-1/app +250m .* 123Mi"));
}

TEST(AnotherSystem, HasEachSubsystemSweptAtItsOwnPeriod) {
  MadeUpNode node("cpu=10ms,memory=1h");
  node.tracker.Start();
  const std::shared_ptr<const Frame> first = node.current.Await(MonoNow(), 20s);
  ASSERT_TRUE(first);
  const MonoTime deadline = MonoNow() + 20s;
  while (node.store.Latest()->version < first->version + 3 && MonoNow() < deadline)
    std::this_thread::sleep_for(1ms);
  EXPECT_NE(node.store.Latest()->cpu.main, first->cpu.main);
  EXPECT_EQ(node.store.Latest()->memory.main, first->memory.main);
}

}  // namespace
}  // namespace cristat::test
