// What an agent takes over from the journal of an earlier release.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "agent/history/disk/reader.h"
#include "tests/unit/source_dir.h"
#include "tests/unit/test_node.h"

namespace cristat::test {
namespace {

// An agent of 0.2.0 wrote the journal, and was killed. The numbers are those of its last /metrics.
TEST(StoredCarryover, HasTheOomTotalsPeaksAndReservationsOfRelease020) {
  history::Reader reader(history::Folder::Open(InSourceDir("tests/unit/journal-0.2.0")).value());
  Clock clock;
  clock.StepWall(reader.FindExtent().value().newest + 1s - WallNow());
  const std::shared_ptr<const Carryover> carryover = reader.ReadCarryover().value();
  ASSERT_TRUE(carryover);

  const Names pod = {"lab", "eventful", ""};
  const Names container = {"lab", "eventful", "app"};
  const auto peak = [](const RecentUsage& trends, const Names& names) {
    return std::ranges::max(trends.last_minute.at(names).values, {}, &TimedValue::value).value;
  };
  EXPECT_THAT(carryover->oom_kills.entries,
              testing::Contains(testing::AllOf(testing::Field(&NamedValue::container, "app"),
                                               testing::Field(&NamedValue::value, 2))));
  EXPECT_EQ(peak(carryover->memory, container), 51'191'808);
  EXPECT_EQ(peak(carryover->cpu, pod), 894'600'000);  // 894,573,369, rounded as the recording does.
  // Reservations decay, and the journal is a few seconds older than that scrape.
  EXPECT_NEAR(carryover->memory.reservations.at(pod), 51'177'331, 1e6);
  EXPECT_NEAR(carryover->cpu.reservations.at(pod), 888'546'509, 2e7);
}

}  // namespace
}  // namespace cristat::test
