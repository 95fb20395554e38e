// What an agent answers from its recording, and what a follower of a cluster's events makes of it.

#include <gmock/gmock.h>

#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "agent/commands/remote/cluster.h"
#include "agent/commands/sources/known_names.h"
#include "agent/history/blocks/messages.h"
#include "agent/history/wire/packing.h"
#include "agent/node/query/answers.h"
#include "tests/unit/made_up_past.h"
#include "tests/unit/test_node.h"

namespace cristat::test::past_answers {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(PastAnswers, ASummaryHasEachPodOfItsNamespaceAndNoneOfAnEarlierOneOfTheSameName) {
  const MadeUpRecording recording({{.suffix = "old", .end = 100},
                                   {.suffix = "again", .end = 100},
                                   {.suffix = "again", .first = 160, .end = 170},
                                   {.suffix = "brief", .first = 160, .end = 290},
                                   {.suffix = "new", .first = 200}},
                                  661);
  recording.DropSeconds();
  query::v1::Query query;
  query.set_topic(query::v1::Query::HISTORY);
  query.set_since(ToUnixSeconds(kMidnight) + 150);
  query.set_until(ToUnixSeconds(kMidnight) + 660);
  query.set_namespace_created_at(query.since());
  const query::v1::Answer answer =
      query::Unpack(query::AnswerFromRecording(query, recording.folder, nullptr).value().data)
          .value();
  std::set<std::string> pods;
  for (const auto& block : answer.blocks()) {
    for (const auto& entity : block.entities()) pods.insert(entity.pod());
  }
  EXPECT_THAT(pods, ElementsAre("web-brief", "web-new"));
}

// Answers for the one node "a", with those of its events that lie in the range.
class OneNodeApi final : public kube::Api {
 public:
  absl::StatusOr<std::string> Fetch(const std::string& path, const std::string& /*accept*/,
                                    Duration /*timeout*/) override {
    if (path.starts_with("/api/")) return absl::NotFoundError("");
    query::ReplyHead head{{.now = WallNow(), .gaps = gaps}};
    if (is_silent) head.missing_nodes["a"] = {"silent"};
    query::v1::Reply reply;
    query::Encode(head, reply);
    if (is_silent || path.find("since=") == std::string::npos) return reply.SerializeAsString();
    absl::Time since;
    const std::string start =
        absl::StrReplaceAll(path.substr(path.find("since=") + 6, 24), {{"%3A", ":"}});
    EXPECT_TRUE(absl::ParseTime(absl::RFC3339_sec, start, &since, nullptr)) << path;
    query::v1::Answer answer;
    const bool is_head = since == absl::UnixEpoch();
    for (Event event : events) {
      event.node = "a";
      if (is_head || event.time < absl::ToChronoTime(since)) continue;
      history::Encode(event, *answer.add_events());
    }
    query::Packer packer;
    EXPECT_TRUE(packer.Add(answer).ok());
    reply.add_data(packer.Finish().value());
    return reply.SerializeAsString();
  }

  std::vector<Event> events;
  std::vector<Gap> gaps;
  bool is_silent = false;
};

TEST(PastAnswers, AFollowerGetsEachEventOnceAlsoFromANodeThatWasLongSilent) {
  Clock clock;
  auto owned = std::make_unique<OneNodeApi>();
  OneNodeApi& api = *owned;
  remote::Cluster cluster(std::move(owned), {});
  const WallTime start = WallNow() - 1min;
  uint64_t after = 0;
  const auto follow = [&] {
    std::vector<std::string> messages;
    after =
        cluster.ReadEvents({start}, after, [&](const Event& e) { messages.push_back(e.message); })
            .value();
    return messages;
  };
  const auto happen = [&](const char* message) {
    api.events.push_back({.time = Floor(WallNow(), 1s), .message = message, .sequence = 7});
  };
  happen("first");
  EXPECT_THAT(follow(), ElementsAre("first"));
  happen("of the same block and second");
  EXPECT_THAT(follow(), ElementsAre("of the same block and second"));
  api.is_silent = true;
  for (int minute = 0; minute < 10; ++minute) {
    clock.Advance(1min);
    if (minute == 1) happen("in the silence");
    EXPECT_THAT(follow(), IsEmpty());
  }
  api.is_silent = false;
  EXPECT_THAT(follow(), ElementsAre("in the silence"));
  EXPECT_THAT(follow(), IsEmpty());
}

TEST(PastAnswers, ANodeThatAFollowerMissesAtFirstGivesNoOlderEvents) {
  const Clock clock;
  auto owned = std::make_unique<OneNodeApi>();
  OneNodeApi& api = *owned;
  remote::Cluster cluster(std::move(owned), {});
  api.events = {{.time = WallNow() - 1h, .message = "old"},
                {.time = WallNow() - 10min, .message = "asked for"}};
  std::vector<std::string> messages;
  const auto add = [&](const Event& event) { messages.push_back(event.message); };
  api.is_silent = true;
  const uint64_t after = cluster.ReadEvents({WallNow() - 15min}, 0, add).value();
  api.is_silent = false;
  EXPECT_TRUE(cluster.ReadEvents({}, after, add).ok());
  EXPECT_THAT(messages, ElementsAre("asked for"));
}

TEST(PastAnswers, ANameIsAlsoLookedForInTheTimeThatWasAsked) {
  constexpr Duration kOneDay = 24h;
  const WallTime then = WallNow() - 35 * kOneDay;
  OneNodeApi api;
  api.events = {{.time = then, .namespace_name = "shop", .pod = "gone"}};
  const ViewFlags view{.name = "pod/gone"};
  const auto check = [&](TimeRange asked) {
    return CheckNamesInCluster(
        view, "shop", [&](WallTime) { return asked; }, api);
  };
  EXPECT_TRUE(IsUnknownName(check({})));
  EXPECT_TRUE(check({.since = then - kOneDay}).ok());
  EXPECT_TRUE(check({.until = then + kOneDay}).ok());
}

TEST(PastAnswers, ANameThatOnlyAGapHasIsKnown) {
  OneNodeApi api;
  const auto is_known = [&](const char* name) {
    const auto always = [](WallTime) { return TimeRange(); };
    return CheckNamesInCluster({.name = name}, "shop", always, api).ok();
  };
  api.gaps = {{{kMidnight, kMidnight}, "b", "it has left", "shop"}};
  EXPECT_FALSE(is_known("") || is_known("web-1") || is_known("rollout/web"));
  api.gaps[0].workload = {"Rollout", "web"};
  EXPECT_TRUE(is_known("") && is_known("web-1") && is_known("rollout/web"));
  EXPECT_FALSE(is_known("website") || is_known("rollout/wbe"));
  api.gaps[0].pod = "web-2";
  EXPECT_TRUE(is_known("web-2") && !is_known("web-1"));
}

}  // namespace
}  // namespace cristat::test::past_answers
