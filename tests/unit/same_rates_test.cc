// The HPA's usage, the moments that `top` shows and the steps of `history` agree on a window, and
// with what the kernel's counters rose by in it.

#include <gtest/gtest.h>

#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "agent/history/aggregator.h"
#include "agent/model/moment_maker.h"
#include "agent/model/usage_meter.h"
#include "tests/unit/test_node.h"

namespace cristat::test {
namespace {

using enum Figure;

// A pod with two interfaces and a quota of its own, and one container that has none.
class SameRates : public testing::Test {
 protected:
  struct Counters {
    uint64_t cpu_us = 0;
    uint64_t periods = 0;
    uint64_t throttled_periods = 0;
    uint64_t stalled_us = 0;
    uint64_t eth0_bytes = 0;
    uint64_t net1_bytes = 0;
  };

  SameRates() {
    app_.target.pid = 42;
    node_.tree.Write("proc/42/cgroup", "0::" + app_.target.cgroup + "\n");
    node_.Write(pod_.pod.cgroup, "cpu.max", "50000 100000\n");
    node_.Publish();
  }

  // A second of random load passes. Traffic and pressure are read only in every so many.
  void Tick(size_t network_period = 1, size_t pressure_period = 1) {
    Counters now = counted_.empty() ? Counters() : counted_.back();
    const uint64_t periods = random_() % 11;
    now.cpu_us += random_() % 500'000;
    now.periods += periods;
    now.throttled_periods += random_() % (periods + 1);
    now.stalled_us += random_() % 300'000;
    now.eth0_bytes += random_() % 10'000;
    now.net1_bytes += random_() % 900'000;
    WriteFiles(now);
    clock_.Advance(1s);
    node_.Sweep({MakeCpuCollector, MakeMemoryCollector});
    if (counted_.size() % network_period == 0) node_.Sweep({MakeNetworkCollector});
    if (counted_.size() % pressure_period == 0) node_.Sweep({MakePressureCollector});
    counted_.push_back(now);
    shown_.push_back(MomentMaker().Make(*node_.frame(), WallNow()));
    meter_.Add(needed_.Make(*node_.frame(), WallNow()), Instant::Now());
  }

  void WriteFiles(const Counters& now) {
    node_.Set(app_, {.cpu_ns = now.cpu_us * 1000, .memory = kMiB * (1 + random_() % 100)});
    node_.Write(pod_.pod.cgroup, "cpu.stat",
                absl::StrCat("usage_usec ", now.cpu_us, "\nnr_periods ", now.periods,
                             "\nnr_throttled ", now.throttled_periods, "\n"));
    node_.Write(
        pod_.pod.cgroup, "cpu.pressure",
        absl::StrCat("some avg10=7.00 avg60=7.00 avg300=7.00 total=", now.stalled_us, "\n"));
    const auto interface = [](const char* name, uint64_t bytes) {
      return absl::StrCat(name, ": ", bytes, " 1 0 0 0 0 0 0 2 1 0 0 0 0 0 0\n");
    };
    node_.tree.Write("proc/42/net/dev", interface("lo", now.cpu_us) +
                                            interface("eth0", now.eth0_bytes) +
                                            interface("net1", now.net1_bytes));
  }

  // Each of these gives the pod's figure for the last ten seconds.
  double OfHpa(Figure figure) const {
    const NodeUsage usage = meter_.Measure(10s);
    if (figure == kCpu) return static_cast<double>(usage.containers.at(0).nano_cores.value()) / 1e9;
    const size_t index = PodMetricIndex(figure);
    return static_cast<double>(usage.pods.at(0).metrics.at(index).value()) /
           static_cast<double>(kPodMetrics.at(index).PartsPerUnit());
  }

  double OfHistory(Figure figure) const {
    history::Aggregator step;
    for (const Moment& moment : shown_) {
      step.Add(moment);
      if (moment.time == WallNow() - 10s) step.Take();
    }
    return OfPod(step.Take(), figure);
  }

  double MeanOfTop(Figure figure) const {
    double sum = 0;
    for (const Moment& moment : std::span(shown_).last(10)) sum += OfPod(moment, figure);
    return sum / 10;
  }

  double RisePerSecond(uint64_t Counters::*counter) const {
    return static_cast<double>(counted_.back().*counter - counted_.end()[-11].*counter) / 10;
  }

  static double OfPod(const Moment& moment, Figure figure) {
    const auto is_pod = [](const Row& row) { return row.entity->kind == Entity::Kind::kPod; };
    return std::ranges::find_if(moment.rows, is_pod)->figures[figure].value();
  }

  Clock clock_;
  Node node_;
  Sandbox& pod_ = node_.AddPod("web");
  Container& app_ = node_.AddContainer(pod_, "app");
  std::mt19937_64 random_{25};
  std::vector<Counters> counted_;
  std::vector<Moment> shown_;
  MomentMaker needed_{UsageMeter::NeededFigures()};
  UsageMeter meter_;
};

TEST_F(SameRates, InEveryWindow) {
  for (int second = 0; second < 60; ++second) {
    Tick();
    if (second < 20) continue;
    SCOPED_TRACE(second);
    for (const Figure figure : {kCpu, kReceiveRate}) {
      EXPECT_NEAR(OfHpa(figure), OfHistory(figure), InfoOf(figure).unit) << InfoOf(figure).name;
      EXPECT_NEAR(OfHpa(figure), MeanOfTop(figure), InfoOf(figure).unit) << InfoOf(figure).name;
    }
    EXPECT_NEAR(OfHpa(kThrottled), OfHistory(kThrottled), 1e-3);
    EXPECT_NEAR(OfHpa(kCpuPressure), RisePerSecond(&Counters::stalled_us) / 1e6, 1e-6);
    EXPECT_EQ(meter_.Measure(10s).containers.at(0).working_set, OfPod(shown_.back(), kWorkingSet));

    EXPECT_NEAR(OfHpa(kCpu), RisePerSecond(&Counters::cpu_us) / 1e6, 1e-8);
    EXPECT_NEAR(OfHpa(kThrottled),
                RisePerSecond(&Counters::throttled_periods) / RisePerSecond(&Counters::periods),
                1e-6);
  }
}

TEST_F(SameRates, WhatIsReadSeldomIsTheRiseOfItsCounterUpToItsLatestSample) {
  for (int second = 0; second <= 60; ++second) {
    Tick(/*network_period=*/5, /*pressure_period=*/10);
    if (second == 0) {
      EXPECT_DOUBLE_EQ(OfPod(shown_.back(), kCpuPressure), 0.07);  // The kernel's own average.
    }
    if (second == 0 || second % 10 != 0) continue;
    SCOPED_TRACE(second);
    EXPECT_NEAR(OfHpa(kReceiveRate),
                RisePerSecond(&Counters::eth0_bytes) + RisePerSecond(&Counters::net1_bytes), 1);
    EXPECT_EQ(OfPod(shown_.back(), kReceived),
              counted_.back().eth0_bytes + counted_.back().net1_bytes);
    EXPECT_NEAR(OfHpa(kCpuPressure), RisePerSecond(&Counters::stalled_us) / 1e6, 1e-6);
    EXPECT_NEAR(OfHpa(kCpuPressure), OfPod(shown_.back(), kCpuPressure), 1e-6);
  }
}

TEST_F(SameRates, TrafficHasNoGapWhenItsCountersBeginAnew) {
  for (int second = 0; second < 12; ++second) Tick();
  counted_.back().eth0_bytes = counted_.back().net1_bytes = 0;
  Tick();
  EXPECT_FALSE(node_.Get(&Frame::network, pod_.pod).rate);
  EXPECT_GT(OfHpa(kReceiveRate), 0);
}

TEST_F(SameRates, AnInterfaceThatGoesOrComesMakesNoSpikeAndNoGap) {
  const auto rate_with = [&](const std::string& rows) {
    node_.tree.Write("proc/42/net/dev",
                     absl::StrReplaceAll(rows, {{";", " 1 0 0 0 0 0 0 2 1 0 0 0 0 0 0\n"}}));
    clock_.Advance(1s);
    node_.Sweep({MakeNetworkCollector});
    return node_.Get(&Frame::network, pod_.pod).rate.value_or(BytesPerSecond{-1}).received;
  };
  EXPECT_EQ(rate_with("eth0: 100; net1: 5000;"), -1);
  EXPECT_EQ(rate_with("eth0: 200;"), 100);
  EXPECT_EQ(rate_with("eth0: 300; net2: 90000;"), 100);
  EXPECT_EQ(rate_with("eth0: 400; net2: 90050;"), 150);
  EXPECT_EQ(rate_with("eth0: 7; net2: 90050;"), -1);  // It has been made anew.
}

}  // namespace
}  // namespace cristat::test
