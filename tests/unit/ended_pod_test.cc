#include <gtest/gtest.h>

#include "agent/history/aggregator.h"
#include "agent/history/group_totals.h"

namespace cristat::history {
namespace {

// The pod "old" ends after the second 1, and its row stays for its kill. Then "new" runs alone.
Moment SecondWithEndedPod(int second) {
  const WallTime time = FromUnixSeconds(1000 + second);
  Moment moment{.time = time, .end = time};
  for (const char* name : {"new", "old"}) {
    Row& row = moment.rows.emplace_back();
    row.entity = MakeEntity({Entity::Kind::kPod, "shop", name});
    const bool is_old = moment.rows.size() == 2;
    row.figures.Set(Figure::kOomKills, is_old ? 1.0 : 0.0);
    if (is_old && second > 1) continue;
    row.figures.Set(Figure::kWorkingSet, 8192.0);
    row.figures.Set(Figure::kCpuRequest, 0.1);
  }
  return moment;
}

Figures NamespaceFiguresOf(Moment moment) {
  AddGroups(Entity::Kind::kNamespace, moment);
  return std::ranges::find(moment.rows, Entity::Kind::kNamespace,
                           [](const Row& row) { return row.entity->kind; })
      ->figures;
}

TEST(EndedPod, LeavesItsNamespacesSumsKnown) {
  const Figures figures = NamespaceFiguresOf(SecondWithEndedPod(2));
  EXPECT_EQ(figures[Figure::kWorkingSet], 8192);
  EXPECT_EQ(figures[Figure::kOomKills], 1);
}

TEST(EndedPod, CountsInAStepOnlyWhileItRan) {
  Aggregator aggregator;
  for (int second = 0; second < 4; ++second) aggregator.Add(SecondWithEndedPod(second));
  const Figures figures = NamespaceFiguresOf(aggregator.Take());
  EXPECT_EQ(figures[Figure::kWorkingSet], 12288);
  EXPECT_EQ(figures[Figure::kCpuRequest], 0.1);
}

}  // namespace
}  // namespace cristat::history
