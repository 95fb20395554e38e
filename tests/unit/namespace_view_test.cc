// A namespace that was made again has none of its earlier tenant's past.

#include "agent/history/namespace_view.h"

#include <gmock/gmock.h>

#include <set>

#include "tests/unit/made_up_past.h"

namespace cristat::test::tenants {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Returns the pod of each row that the viewer gets, with the highest working set in MiB.
std::set<std::string> SeenBy(const NamespaceIdentity& identity, const MadeUpRecording& recording) {
  history::Reader reader = recording.Open();
  std::set<std::string> seen;
  const auto add = [&](const Moment& moment) {
    for (const Row& row : moment.rows) {
      if (row.entity->pod.empty()) continue;
      seen.insert(absl::StrCat(row.entity->pod, " ", *row.Peak(Figure::kWorkingSet) / kMebibyte));
    }
    return true;
  };
  EXPECT_TRUE(history::NamespaceView(reader, identity).ReadMoments({}, true, add).ok());
  return seen;
}

TEST(NamespaceView, OlderRecordingsGoByTimeAndAMixedSummaryIsLeftOut) {
  const auto secret = [](int64_t, Figures& figures) {
    figures.Set(Figure::kWorkingSet, 777 * kMebibyte);
  };
  const MadeUpRecording recording({{.suffix = "lingers", .shape = secret},
                                   {.suffix = "same", .end = 100, .shape = secret},
                                   {.suffix = "same", .first = 200, .end = 290},
                                   {.suffix = "new", .first = 200}},
                                  700);
  const NamespaceIdentity identity{"second", kMidnight + 190s};
  EXPECT_THAT(SeenBy(identity, recording), ElementsAre("web-new 100", "web-same 100"));
  recording.DropSeconds();
  EXPECT_THAT(
      SeenBy(identity, recording),
      testing::AllOf(testing::Contains("web-new 100"), testing::Each(testing::EndsWith(" 100"))));
  EXPECT_THAT(SeenBy({}, recording), testing::Contains("web-lingers 777"));
}

TEST(NamespaceView, TheUidCountsBeforeAnyTime) {
  const NamespaceIdentity identity{"second", kMidnight};
  const auto kept = [&](const char* namespace_uid, WallTime created_at) {
    Moment moment{kMidnight + 1h, kMidnight + 1h};
    Entity pod{Entity::Kind::kPod, "shop", "web", "web", "", created_at};
    pod.namespace_uid = namespace_uid;
    moment.rows = {{MakeEntity(pod)},
                   {MakeEntity({Entity::Kind::kContainer, "shop", "web", "app"})}};
    return history::KeepOwned(identity, moment).rows;
  };
  EXPECT_THAT(kept("first", kMidnight + 1min), IsEmpty());
  EXPECT_EQ(kept("second", kMidnight - 1min).size(), 2);

  Event exit{.time = kMidnight + 5s, .namespace_name = "shop", .pod = "web"};
  EXPECT_TRUE(history::Owns(identity, exit));
  exit.figures = {{EventFigure::kLifetime, 60}};
  EXPECT_FALSE(history::Owns(identity, exit));
  exit.namespace_uid = "second";
  EXPECT_TRUE(history::Owns(identity, exit));
}

}  // namespace
}  // namespace cristat::test::tenants
