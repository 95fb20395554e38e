// The server trusts no node's answer, and tells a namespace's viewer nothing of others.

#include <random>

#include "agent/history/wire/packing.h"
#include "agent/history/wire/profile_messages.h"
#include "tests/unit/made_up_cluster.h"

namespace cristat::test::join_trust {
namespace {

using query::v1::Query;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

using JoinedTrust = MadeUpCluster;

query::PackedAnswer Packed(const query::v1::Answer& answer) {
  query::Packer packer;
  EXPECT_TRUE(packer.Add(answer).ok());
  return {packer.Finish().value()};
}

std::vector<std::string> PodsOfEvents(remote::Cluster cluster, TimeRange range) {
  std::vector<std::string> pods;
  const auto add = [&](const Event& event) { pods.push_back(event.pod + "@" + event.node); };
  EXPECT_TRUE(cluster.ReadEvents(range, 0, add).ok());
  return pods;
}

TEST_F(JoinedTrust, WhatANodeAddsOfOtherNamespacesIsLeftOut) {
  const MadeUpPod secret{"bank", "vault"};
  Event own = MadeUpPod().OomKill(6, kMebibyte);
  own.node = "another";
  const MadeUpRecording recording({{}, secret}, 661, {secret.OomKill(5, kMebibyte), own});
  AddNode("a", &recording);
  cluster_.directory.PutNamespace("bank", {"bank", kEpoch}, 1);
  agents_.answerers["a"] = [&](Query query) {
    query.clear_namespace_name();
    query.clear_namespace_uid();
    return query::AnswerFromRecording(query, recording.folder, nullptr);
  };
  remote::Cluster shop = Connect({.namespace_name = "shop"});
  for (const Duration step : std::vector<Duration>{10s, 10min}) {
    const auto steps = Steps(shop, {kTenMinutes, {}, {.fold = table::Fold::kNamespace}}, step);
    for (const Row& row : steps.at(0).rows) EXPECT_EQ(row.entity->namespace_name, "shop");
    EXPECT_EQ(steps.at(0).rows.size(), 3);
  }
  EXPECT_THAT(PodsOfEvents(Connect({.namespace_name = "shop"}), kTenMinutes),
              ElementsAre("web-1@a"));
  const Profiles profiles = shop.ReadProfiles(kTenMinutes, 0s).value();
  ASSERT_EQ(profiles.size(), 1);
  EXPECT_EQ(profiles.begin()->first.namespace_name, "shop");
}

TEST_F(JoinedTrust, ANodeSpeaksOnlyOfItselfAndOfContainersWithAPod) {
  const MadeUpRecording recording({}, 1);
  AddNode("a", &recording);
  Moment moment{kMidnight, kMidnight};
  MadeUpPod().AddRows(0, moment);
  for (const Entity& entity :
       std::vector<Entity>{{.kind = Entity::Kind::kContainer, .namespace_name = "shop", .pod = "x"},
                           {.kind = Entity::Kind::kNamespace, .namespace_name = "shop"},
                           {.name = "first", .node = "b"},
                           {.name = "second", .node = "c"}}) {
    moment.rows.push_back({MakeEntity(entity)});
  }
  history::BlockBuilder builder;
  builder.Add(moment);
  query::v1::Answer answer;
  *answer.add_blocks() = builder.Take();
  agents_.answerers["a"] = [&](const Query&) { return Packed(answer); };
  const Moment nodes =
      Connect({remote::Selection::kUnwanted, remote::Selection::kRequired}).FetchPresent()->moment;
  EXPECT_THAT(Names(nodes, Entity::Kind::kNode), ElementsAre("first@a"));
  EXPECT_EQ(nodes.rows.size(), 1);
  is_allowed_everywhere_ = true;
  EXPECT_EQ(Connect({.node = "a"}).FetchPresent()->moment.rows.size(), 2);
}

TEST_F(JoinedTrust, ANodeWhoseAnswerIsWrongOrHugeCountsAsMissing) {
  const MadeUpRecording recording({{}}, 661);
  for (const char* name : {"bomb", "good", "late", "noise"}) AddNode(name, &recording);
  agents_.answerers["noise"] = [](const Query&) { return query::PackedAnswer{"noise"}; };
  agents_.answerers["late"] = [&](Query query) {
    query.set_until(query.until() + 60);
    return query::AnswerFromRecording(query, recording.folder, nullptr);
  };
  agents_.answerers["bomb"] = [](const Query&) {
    // Field 1 with 400,000 empty entities, which are 100 times as large in memory.
    query::v1::Answer answer;
    history::stored::Block& block = *answer.add_blocks();
    for (int i = 0; i < 400'000; ++i) block.add_entities();
    return Packed(answer);
  };
  remote::Cluster cluster = Connect({});
  const Moment step = Steps(cluster, {{kMidnight, kMidnight + 9s}}, 10s).at(0);
  EXPECT_THAT(Names(step, Entity::Kind::kPod), ElementsAre("web-1@good"));
  EXPECT_THAT(cluster.missing_nodes(), ElementsAre(Pair("bomb", HasSubstr("too large")),
                                                   Pair("late", HasSubstr("not asked")),
                                                   Pair("noise", HasSubstr("unpacked"))));
  EXPECT_EQ(step.gaps.size(), 3);
}

TEST_F(JoinedTrust, NoChangedByteOfAnAnswerFailsTheQueryOrReachesAnotherNamespace) {
  const MadeUpRecording recording({{.process = "java"}, {"bank", "vault"}}, 70);
  AddNode("a", &recording);
  std::mt19937 random(5);
  std::map<uint32_t, std::string> honest;  // By step.
  agents_.answerers["a"] = [&](Query query) {
    query.clear_namespace_name();
    query.clear_namespace_uid();
    std::string& bytes = honest[query.step_seconds()];
    if (bytes.empty()) {
      const auto answer = query::AnswerFromRecording(query, recording.folder, nullptr);
      bytes = query::Unpack(answer.value().data).value().SerializeAsString();
    }
    query::v1::Answer changed;
    for (std::string text; text.empty() || !changed.ParseFromString(text);) {
      text = bytes;
      for (int i = 0; i < 3; ++i) text[random() % text.size()] = static_cast<char>(random());
    }
    return Packed(changed);
  };
  const auto api = MakeApi();
  remote::QueryClient client(*api, {.namespace_name = "shop"});
  for (int i = 0; i < 150; ++i) {
    clock_.Advance(20ms);  // For the limit on queries a second.
    const Duration step = std::array<Duration, 3>{1s, 10s, 1min}[i % 3];
    const auto reply =
        client.Histories({kMidnight + 55s, kMidnight + 64s}, step, Entity::Kind::kWorkload);
    ASSERT_TRUE(reply.ok()) << reply.status();
    const auto check = [](const Moment& moment) {
      for (const Row& row : moment.rows) {
        EXPECT_TRUE(row.entity->kind == Entity::Kind::kTotal ||
                    row.entity->namespace_name == "shop");
      }
      return true;
    };
    EXPECT_TRUE(reply->ForEachMoment(check).ok());
  }
}

TEST_F(JoinedTrust, AnAgentThatDoesNotSayWhatItCoversIsNotServedAsWhole) {
  const MadeUpRecording recording({{}}, 661);
  AddNode("old", &recording);
  agents_.answerers["old"] = [&](const Query& query) {
    query::PackedAnswer answer = query::AnswerFromRecording(query, recording.folder, {}).value();
    query::v1::Answer message = query::Unpack(answer.data).value();
    message.clear_recorded_spans();
    answer.data = Packed(message).data;
    return answer;
  };
  remote::Cluster cluster = Connect({});
  EXPECT_TRUE(RowNamed(Whole(cluster), "web-1").is_partial);
}

TEST_F(JoinedTrust, AViewerOfOneNamespaceLearnsOfNoOtherNode) {
  const MadeUpRecording own({{}}, 661);
  const MadeUpRecording foreign({{"bank", "vault"}}, 120);
  AddNode("own", &own);
  AddNode("secret-foreign", &foreign);
  AddNode("secret-silent", nullptr);
  now_ = kMidnight + 662s;
  const auto api = MakeApi();
  const auto head = [&](const std::string& node, bool is_present) {
    remote::QueryClient client(*api, {.namespace_name = "shop", .node = node});
    const auto reply = is_present ? client.Samples() : client.Histories(kTenMinutes, 1min);
    query::v1::Reply message;
    query::Encode(reply.value().head(), message);
    message.clear_now_ms();
    return message.SerializeAsString();
  };
  for (const bool is_present : {false, true}) {
    EXPECT_THAT(head("", is_present), Not(HasSubstr("secret")));
    EXPECT_EQ(head("secret-foreign", is_present), head("never-was", is_present));
    EXPECT_EQ(head("secret-silent", is_present), head("never-was", is_present));
  }
  remote::Cluster on_own = Connect({.namespace_name = "shop", .node = "own"});
  EXPECT_THAT(Names(Whole(on_own), Entity::Kind::kPod), ElementsAre("web-1@own"));
  is_allowed_everywhere_ = true;
  EXPECT_THAT(head("", false), HasSubstr("secret-silent"));
  EXPECT_THAT(Refusal("/podhistories?node=never-was"), HasSubstr("there is no such node"));
}

TEST_F(JoinedTrust, NodesThatAreAllSilentGiveGaps) {
  AddNode("silent", nullptr);
  remote::Cluster cluster = Connect({});
  const Moment step = Whole(cluster);
  EXPECT_THAT(step.rows, IsEmpty());
  ASSERT_EQ(step.gaps.size(), 1);
  EXPECT_EQ(step.gaps[0].node, "silent");
}

TEST_F(JoinedTrust, SecondsThatAreNotOnEveryDiskYetAreNoGap) {
  const MadeUpRecording a({{}}, 661);
  const MadeUpRecording b({{.suffix = "2"}}, 657);
  AddNode("a", &a);
  AddNode("b", &b);
  now_ = kMidnight + 661s;
  remote::Cluster cluster = Connect({});
  EXPECT_EQ(cluster.FindExtent()->all.until, kMidnight + 656s);
  for (const Duration step : std::vector<Duration>{1s, 1min}) {
    const history::HistoryQuery query{{kMidnight + 600s, *now_}, {}, {table::Fold::kNamespace}};
    const Moment last = Steps(cluster, query, step).back();
    EXPECT_EQ(last.end, kMidnight + 656s);
    EXPECT_EQ(RowNamed(last, "shop").figures[Figure::kWorkingSet], 200 * kMebibyte);
    EXPECT_THAT(cluster.coverage().gaps, IsEmpty());
  }
}

TEST_F(JoinedTrust, ProfilesOfManyNodesAreThoseOfThePresentNamespaceForEveryUser) {
  constexpr int kNodes = 500;
  Profile profile{.spans = {kTenMinutes}, .oom_kills = 1};
  profile.steady.cpu_seconds.Add(100);
  query::v1::Answer answer;
  for (const auto& [name, uid] : {std::pair("shop", "first"), {"shop", "earlier"}, {"gone", "x"}}) {
    query::Encode({name, "Deployment", "web", "app", uid}, profile, *answer.add_profiles());
  }
  query::PackedAnswer packed = Packed(answer);
  const MadeUpRecording recording({}, 1);
  for (int i = 0; i < kNodes; ++i) {
    AddNode(absl::StrCat(i), &recording);
    agents_.answerers[absl::StrCat(i)] = [&](const Query&) { return packed; };
  }
  is_allowed_everywhere_ = true;
  for (const char* namespace_name : {"", "shop"}) {
    const Profiles profiles =
        Connect({.namespace_name = namespace_name}).ReadProfiles(kTenMinutes, 0s).value();
    ASSERT_EQ(profiles.size(), 1);
    const Profile& sum = profiles.at({"shop", "Deployment", "web", "app"});
    EXPECT_EQ(sum.oom_kills, kNodes);
    EXPECT_EQ(sum.steady.cpu_seconds.counts.begin()->second, kNodes);
  }
}

TEST_F(JoinedTrust, AProfileWithoutAUidCountsFromTheSummaryInWhichItsNamespaceBegan) {
  cluster_.directory.PutNamespace("shop", {"second", kTenMinutes.since + 2min}, 1);
  query::v1::Answer answer;
  for (const auto& [name, start] : {std::pair("earlier", 1min), {"web", 3min}}) {
    query::Encode({"shop", "Deployment", name, "app"},
                  {.spans = {kTenMinutes}, .newest_created_at = kTenMinutes.since + start},
                  *answer.add_profiles());
  }
  const MadeUpRecording recording({}, 1);
  AddNode("a", &recording);
  agents_.answerers["a"] = [&](const Query&) { return Packed(answer); };
  is_allowed_everywhere_ = true;
  const Profiles profiles = Connect({}).ReadProfiles(kTenMinutes, 0s).value();
  ASSERT_EQ(profiles.size(), 1);
  EXPECT_EQ(profiles.begin()->first.workload, "web");
}

TEST_F(JoinedTrust, AViewerGetsNoPresentWhileItsNamespaceCannotBeToldFromAnEarlierOne) {
  const MadeUpRecording recording({{}}, 1);
  AddNode("a", &recording);
  cluster_.directory.SetNamespacesCurrent(false);
  EXPECT_THAT(std::string(Connect({.namespace_name = "shop"}).FetchPresent().status().message()),
              testing::HasSubstr("namespaces"));
}

TEST_F(JoinedTrust, TooManyRowsAreRefused) {
  Moment moment{kMidnight, kMidnight};
  for (int i = 0; i < 100; ++i) MadeUpPod{.suffix = absl::StrCat(i)}.AddRows(0, moment);
  history::BlockBuilder builder;
  builder.Add(moment);
  query::v1::Answer answer;
  *answer.add_blocks() = builder.Take();
  const MadeUpRecording recording({}, 1);
  for (int i = 0; i < 31; ++i) {
    AddNode(absl::StrCat(i), &recording);
    agents_.answerers[absl::StrCat(i)] = [&](const Query&) { return Packed(answer); };
  }
  EXPECT_THAT(
      Connect({}).ReadMoments(kTenMinutes, false, [](const Moment&) { return true; }).ToString(),
      ContainsRegex("413.*48 MiB"));
}

TEST_F(JoinedTrust, APluginAndAServerOfDifferentVersionsSaySo) {
  for (const char* request : {"/podsamples", "/podevents"}) {
    EXPECT_THAT(Refusal(request, /*accept=*/""), ContainsRegex("^406.*kubectl-cristat"));
  }
  EXPECT_THAT(Refusal("/podevents", "application/vnd.cristat.reply.v2+protobuf"),
              ContainsRegex("^406.*kubectl-cristat"));
  EXPECT_THAT(Refusal("/podevents", "*/*"), ContainsRegex("^200.*PodEvents"));
  remote::Cluster old_server(
      std::make_unique<DirectApi>([](const std::string&, const std::string&) {
        return net::TextResponse(200, R"({"kind":"Answers","nodes":[]})");
      }),
      {});
  EXPECT_THAT(old_server.FetchPresent().status().message(), HasSubstr("upgrade the chart"));
}

}  // namespace
}  // namespace cristat::test::join_trust
