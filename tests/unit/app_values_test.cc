// What the server answers about an application's metric while some pods' pages fail.

#include "agent/cluster/metrics/app_values.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/history/wire/app_reports.h"

namespace cristat::cluster {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using enum Readiness;

class AppValues : public testing::Test {
 protected:
  static constexpr const char* kRate = "hits_per_second";

  // It goes the whole way from the agent's encoder.
  void Push(const std::string& pod, Value rate, const std::string& failure = "",
            Readiness readiness = kReady) {
    cluster_.PutPod({.namespace_name = "shop",
                     .name = pod,
                     .uid = "uid",
                     .node_name = "one",
                     .ready_since = WallNow() - 1h,
                     .traits = {.app_metrics = {"hits_total"}},
                     .readiness = readiness},
                    1);
    AppMetric metric{.name = "hits_total", .read_at = now_, .period = 2s, .failure = failure};
    if (rate) {
      metric.kind = AppMetric::kCounter;
      metric.series = series_;
      metric.values = {*rate};
    }
    const auto usage = std::make_shared<NodeUsage>(
        NodeUsage{.layout = std::make_shared<UsageLayout>(UsageLayout{{{"shop", pod, "uid"}}}),
                  .apps = {{0, std::make_shared<AppUsage>(AppUsage{{metric}})}}});
    push::v1::Report report;
    encoder_.Add(*usage, now_, report);
    const std::shared_ptr<Node> node = cluster_.NodeNamed("one");
    node->TakePush(usage, now_);
    node->apps.Take(report, *usage->layout, now_);
  }

  // Its target is 10 for each replica.
  void AddAutoscaler(uint32_t replicas) {
    cluster_.autoscalers.Put({"shop", "web"}, Autoscaler{.namespace_name = "shop",
                                                         .metrics = {{question_, 10, true}},
                                                         .replicas = replicas});
    cluster_.autoscalers.is_current = true;
  }

  std::string Answer() {
    const auto pods = cluster_.Pods("shop", "", {});
    const auto values = ReadAppValues("shop", pods, question_, cluster_, now_);
    if (!values.ok()) return values.status().ToString();
    return absl::StrJoin(*values, " ", [](std::string* text, const AppValue& value) {
      absl::StrAppend(text, value.pod->name, "=", value.value);
    });
  }

  MetricQuestion question_{"Pods", kRate};
  MonoTime now_ = MonoNow();
  Cluster cluster_;
  push::AppEncoder encoder_;
  const std::shared_ptr<const std::vector<std::string>> series_ =
      std::make_shared<std::vector<std::string>>(1, "code=200\n");
};

TEST_F(AppValues, AHungPodHasAStandInOnlyIfTheHpaWillNotScaleDownByIt) {
  for (const char* source : {"Pods", "Object", "External"}) {
    question_.source = source;
    AddAutoscaler(2);
    Push("a", 3);
    Push("b", 4, "it hangs");
    EXPECT_THAT(Answer(), AllOf(HasSubstr("pod b: it hangs"), EndsWith("may only scale up")));
    Push("a", 30);
    EXPECT_EQ(Answer(), "a=30 b=30");
    Push("b", 50, "it hangs");
    EXPECT_EQ(Answer(), "a=30 b=50");
  }
}

TEST_F(AppValues, NobodyElseGetsAStandInOrAPartOfASum) {
  cluster_.autoscalers.is_current = true;
  Push("a", 30);
  Push("b", 4, "it hangs");
  EXPECT_EQ(Answer(), "a=30");
  question_.source = "Object";
  EXPECT_THAT(Answer(), EndsWith("pod b: it hangs"));
  question_.source = "Pods";
  cluster_.autoscalers.is_current = false;
  EXPECT_THAT(Answer(), EndsWith("pod b: it hangs"));
}

TEST_F(AppValues, APodThatTakesNoLoadIsNotWaitedFor) {
  AddAutoscaler(3);
  Push("a", 1);
  Push("b", Value(), "refused", kStarting);
  Push("c", 9, "refused", kDeleted);
  EXPECT_EQ(Answer(), "a=1");
}

TEST_F(AppValues, WhenEveryPageFailsTheLastValuesStandInForAMinute) {
  AddAutoscaler(1);
  Push("a", 30);
  now_ += 59s;
  EXPECT_EQ(Answer(), "a=30");
  now_ += 2s;
  EXPECT_THAT(Answer(), EndsWith("no agent reports from its node"));
}

TEST_F(AppValues, ASeriesThatNoPodHasIsNotZero) {
  Push("a", Value());
  EXPECT_THAT(Answer(), EndsWith("its page has no hits_total"));
  Push("b", 8);
  EXPECT_EQ(Answer(), "a=0 b=8");
  question_.selector = LabelSelector::Parse("code=500").value();
  EXPECT_THAT(Answer(), HasSubstr("NOT_FOUND"));
}

TEST(AppTables, LargePodsLeaveRoomForASmallOne) {
  AppTable table;
  const auto failure_of = [&](const std::string& pod, size_t label_bytes) {
    push::v1::Report report;
    push::v1::AppReport::Metric& metric = *report.add_apps()->add_metrics();
    metric.set_name("jobs");
    metric.set_kind(push::v1::AppReport::Metric::GAUGE);
    metric.mutable_series()->add_labels(std::string(label_bytes, 'x'));
    metric.add_values(1);
    table.Take(report, {{{"shop", pod, "uid"}}}, MonoNow());
    return table.Find("shop", pod, "uid")->metrics.at(0).failure;
  };
  for (int i = 0; i < 300; ++i) {
    EXPECT_EQ(failure_of(absl::StrCat(i), kMaxAppLabelBytes),
              i < 127 ? "" : push::kNoRoomForSeries);
  }
  EXPECT_EQ(failure_of("small", 1000), "");
}

TEST(Autoscalers, APlainValueIsMultipliedByTheReadyReplicas) {
  const Autoscaler autoscaler{.replicas = 10};
  const Autoscaler::Metric metric{{"Object"}, 100};
  EXPECT_EQ(autoscaler.MoveFor(metric, 150, 10), Autoscaler::Move::kUp);
  EXPECT_EQ(autoscaler.MoveFor(metric, 150, 5), Autoscaler::Move::kDown);
  EXPECT_EQ(autoscaler.MoveFor(metric, 105, 5), Autoscaler::Move::kNone);
}

}  // namespace
}  // namespace cristat::cluster
