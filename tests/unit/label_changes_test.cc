// Two pods swap a label, as in a failover.

#include <gmock/gmock.h>

#include "agent/history/wire/packing.h"
#include "agent/node/query/answers.h"
#include "tests/unit/made_up_past.h"

namespace cristat::test::relabelling {
namespace {

using testing::ElementsAre;
using testing::Pair;

// web-0 is the primary for the first 200 s of eleven minutes, and web-1 for the rest.
class LabelSwap : public testing::Test {
 protected:
  static MadeUpPod Replica(const char* suffix, bool is_first) {
    return {.suffix = suffix, .role = [is_first](int64_t second) {
              return (second < 200) == is_first ? "primary" : "standby";
            }};
  }

  // Returns for how many seconds of the first five minutes each pod is selected.
  std::map<std::string, int64_t> Primaries(uint32_t step_seconds) const {
    query::v1::Query query;
    query.set_topic(query::v1::Query::HISTORY);
    query.set_label_selector("role=primary");
    query.set_since(ToUnixSeconds(kMidnight));
    query.set_until(ToUnixSeconds(kMidnight + 299s));
    query.set_step_seconds(step_seconds);
    const auto answer =
        query::Unpack(query::AnswerFromRecording(query, recording_.folder, nullptr).value().data);
    std::map<std::string, int64_t> seconds;
    const auto add = [&](const Moment& moment) {
      for (const Row& row : moment.rows) {
        if (row.entity->kind != Entity::Kind::kContainer) continue;
        seconds[row.entity->pod] += row.stats ? row.stats->seconds : 1;
      }
      return true;
    };
    for (const auto& block : answer.value().blocks()) {
      EXPECT_TRUE(history::VisitMoments(block, {}, add).ok());
    }
    return seconds;
  }

  const MadeUpRecording recording_{{Replica("0", true), Replica("1", false)}, 660};
};

TEST_F(LabelSwap, EachSecondHasItsOwnLabelsAtAnyStep) {
  for (const uint32_t step : {1, 60, 300}) {
    EXPECT_THAT(Primaries(step), ElementsAre(Pair("web-0", 200), Pair("web-1", 100))) << step;
  }
}

TEST_F(LabelSwap, WithoutItsSecondsASummaryGoesByTheLabelsThatLastedLongest) {
  recording_.DropSeconds();
  EXPECT_THAT(Primaries(300), ElementsAre(Pair("web-0", 300)));
}

}  // namespace
}  // namespace cristat::test::relabelling
