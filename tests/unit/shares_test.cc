// No pod or namespace takes more than its share of a recording.

#include "agent/history/shares.h"

#include <gmock/gmock.h>

#include <random>

#include "absl/strings/str_cat.h"
#include "agent/history/blocks/block.h"
#include "agent/history/blocks/block_builder.h"

namespace cristat::test::shares {
namespace {

using testing::Contains;
using testing::Pair;

class Share : public testing::Test {
 protected:
  Labels RandomLabels(size_t count) {
    Labels labels;
    while (labels.size() < count) {
      labels.emplace_back(absl::StrCat("k", random_(), random_()),
                          absl::StrCat(random_(), random_()));
    }
    return labels;
  }

  void AddPod(const std::string& space, const Labels& labels, int containers = 1) {
    const std::string name = absl::StrCat("pod-", moment_.rows.size());
    moment_.rows.push_back(
        {MakeEntity({Entity::Kind::kPod, space, name, name, "", kEpoch, labels})});
    for (int i = 0; i < containers; ++i) {
      moment_.rows.push_back(
          {MakeEntity({Entity::Kind::kContainer, space, name, absl::StrCat(i)})});
    }
  }

  const Moment& Fit() {
    return fitted_ = shares_.Fit(moment_, now_ += 1s, events_).value_or(moment_);
  }

  size_t StoredBytes() {
    history::BlockBuilder builder;
    builder.Add(Fit());
    for (const Event& event : events_) builder.Add(event);
    return history::Pack(builder.Take()).payload.size();
  }

  std::mt19937_64 random_{1};
  history::RecordingShares shares_{8 << 20};
  Moment moment_;
  Moment fitted_;
  std::vector<Event> events_;
  MonoTime now_ = MonoTime() + 1h;
};

TEST_F(Share, HugeLabelsAreCutToTheCommonOnesAndThatIsSaidOnce) {
  Labels labels = RandomLabels(11'000);
  labels.emplace_back("app.kubernetes.io/name", std::string(63, 'x'));
  for (int i = 0; i < 3; ++i) AddPod("noisy", labels);
  events_.push_back(
      {.kind = EventKind::kExit, .namespace_name = "noisy", .pod = "gone", .pod_labels = labels});
  EXPECT_LT(StoredBytes(), 3000);
  EXPECT_THAT(Fit().rows.at(0).entity->labels,
              Contains(Pair("app.kubernetes.io/name", testing::_)));
  EXPECT_EQ(std::ranges::count(events_, OpenEnum(EventKind::kOverShare), &Event::kind), 3);

  const OomKills totals{{{{"noisy", "a", "app", 1, labels}}}};
  EXPECT_LT(shares_.Fit(totals).entries.at(0).pod_labels.size(), 30);
}

TEST_F(Share, ANamespacesPoolIsItsOwnAndReplicasPayOnce) {
  for (int i = 0; i < 20; ++i) AddPod("noisy", RandomLabels(30));
  const Labels long_but_shared = RandomLabels(30);
  for (int i = 0; i < 20; ++i) AddPod("shop", long_but_shared);
  size_t noisy_labels = 0;
  for (const Row& row : Fit().rows) {
    const Entity& entity = *row.entity;
    if (entity.namespace_name == "noisy") noisy_labels += entity.labels.size();
    if (entity.namespace_name == "shop" && entity.kind == Entity::Kind::kPod) {
      EXPECT_EQ(entity.labels, long_but_shared);
    }
  }
  EXPECT_LT(noisy_labels, 20 * 14);
}

TEST_F(Share, PodsThatFollowEachOtherDrawOnOnePool) {
  const auto labels_of_next_pod = [&] {
    moment_.rows.clear();
    AddPod("noisy", RandomLabels(30));
    return Fit().rows.at(0).entity->labels.size();
  };
  EXPECT_EQ(labels_of_next_pod(), 30);
  size_t kept = 0;
  for (int i = 0; i < 20; ++i) kept += labels_of_next_pod();
  EXPECT_LT(kept, 20 * 14);
  now_ += 5min;
  EXPECT_EQ(labels_of_next_pod(), 30);
}

TEST_F(Share, APodOfHundredsOfContainersKeepsItsOwnRowAndItsKills) {
  AddPod("noisy", {}, 500);
  moment_.rows.back().figures.Set(Figure::kNewOomKills, 1.0);
  AddPod("shop", {}, 20);
  EXPECT_EQ(Fit().rows.size(), (1 + 8 + 32 + 1) + (1 + 20));
  ASSERT_EQ(events_.size(), 1);
  EXPECT_EQ(events_[0].Path(), "noisy/pod-0");
}

TEST_F(Share, AFloodOfEventsIsThinnedForItsPodAlone) {
  std::map<std::string, int> kept;
  for (int second = 0; second < 600; ++second) {
    events_ = {{.kind = EventKind::kOomKill, .namespace_name = "noisy", .pod = "a"}};
    if (second % 20 == 0)
      events_.push_back({.kind = EventKind::kExit, .namespace_name = "noisy", .pod = "b"});
    Fit();
    for (const Event& event : events_) ++kept[event.kind.name()];
  }
  EXPECT_EQ(kept, (std::map<std::string, int>{{"oom-kill", 159}, {"exit", 30}, {"over-share", 1}}));
}

}  // namespace
}  // namespace cristat::test::shares
