// The rules of `why` on lengths of time and numbers of incidents that no lab has.

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "absl/strings/str_cat.h"
#include "agent/history/why/incident.h"
#include "agent/history/why/memory_growth.h"

namespace cristat::test::rules {
namespace {

constexpr double kMiB = 1 << 20;
constexpr WallTime kStart = kEpoch + 500000h;

// A day of five-minute steps, with 1% of noise. `mebibytes` takes the hours since the start.
std::optional<why::Growth> GrowthOfDay(int seed, const std::function<double(double)>& mebibytes) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<double> noise(0.99, 1.01);
  std::vector<why::Point> points;
  for (Duration age = 0s; age < 24h; age += 5min) {
    why::Point& point = points.emplace_back(why::Point{kStart + age, kStart + age + 299s, kStart});
    point.memory = static_cast<float>(mebibytes(InSeconds(age) / 3600) * kMiB * noise(random));
  }
  return why::FindGrowth(points, 25s);
}

TEST(Growth, ALeakIsFoundWithItsRateUnderACollectorsSawtooth) {
  for (int seed = 0; seed < 50; ++seed) {
    const auto growth = GrowthOfDay(
        seed, [](double hours) { return 300 + 10 * hours + 200 * std::fmod(hours, 0.5); });
    ASSERT_TRUE(growth) << seed;
    EXPECT_NEAR(growth->bytes_per_second * 3600 / kMiB, 10, 1) << seed;
  }
}

TEST(Growth, ALeakThatBeganLateIsFound) {
  for (int seed = 0; seed < 50; ++seed) {
    EXPECT_TRUE(GrowthOfDay(seed, [](double hours) {
      return 300 + 50 * std::max(hours - 20, 0.0);
    })) << seed;
  }
}

TEST(Growth, ACacheAJumpAndADailyWaveAreNoLeaks) {
  const std::function<double(double)> shapes[] = {
      [](double /*hours*/) { return 300; },
      [](double hours) { return 800 - 700 * std::exp(-hours / 3); },
      [](double hours) { return hours < 15 ? 300 : 600; },
      [](double hours) { return 400 + 150 * std::cos(hours / 24 * 2 * M_PI); },
      [](double hours) { return 300 + 100 * std::fmod(hours, 3); }};
  for (int seed = 0; seed < 50; ++seed) {
    for (size_t shape = 0; shape < std::size(shapes); ++shape) {
      // Noise alone may rise for a while, but by less than `why` tells of.
      const auto growth = GrowthOfDay(seed, shapes[shape]).value_or(why::Growth());
      EXPECT_LE(growth.to_bytes - growth.from_bytes, 0.02 * growth.to_bytes)
          << shape << " " << seed;
    }
  }
}

TEST(Incidents, AContainerThatCompletesAgainInOnePodIsAProblem) {
  const auto is_problem = [](std::initializer_list<const char*> pod_uids) {
    why::IncidentGrouper grouper;
    for (const char* uid : pod_uids) {
      grouper.Add({.kind = EventKind::kExit,
                   .is_warning = false,
                   .namespace_name = "shop",
                   .pod = "db-0",
                   .pod_uid = uid,
                   .container = "app",
                   .details = {{EventDetail::kCause, "completed"}}});
    }
    return grouper.Take().at(0).is_problem;
  };
  EXPECT_FALSE(is_problem({"a", "b", "c"}));
  EXPECT_TRUE(is_problem({"a", "b", "c", "d", "a"}));
}

TEST(Incidents, TheNamespaceWithTheMostLosesItsOldest) {
  why::IncidentGrouper grouper;
  const auto add = [&](const char* namespace_name, int second) {
    grouper.Add({.time = kStart + second * 1s,
                 .kind = EventKind::kOomKill,
                 .namespace_name = namespace_name,
                 .pod = absl::StrCat("pod-", second)});
  };
  add("quiet", 0);
  for (int second = 1; second <= 100; ++second) add("noisy", second);
  EXPECT_THAT(grouper.Trim(3), testing::ElementsAre("noisy"));
  std::vector<std::string> pods;
  for (const why::Incident& incident : grouper.Take()) pods.push_back(incident.pod);
  EXPECT_THAT(pods, testing::UnorderedElementsAre("pod-0", "pod-99", "pod-100"));
}

}  // namespace
}  // namespace cristat::test::rules
