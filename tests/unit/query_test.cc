// A query goes from the client through the server's routes to the nodes' recordings, and back.

#include <gmock/gmock.h>

#include <random>
#include <sstream>

#include "absl/strings/str_split.h"
#include "agent/cluster/agents/awaited_answers.h"
#include "agent/commands/table/report.h"
#include "agent/history/wire/packing.h"
#include "agent/history/wire/query_limits.h"
#include "agent/node/query/responder.h"
#include "tests/unit/made_up_cluster.h"

namespace cristat::test::queries {
namespace {

using cluster::Node;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

using Query = MadeUpCluster;

MadeUpPod Bursting(const char* suffix, int64_t at) {
  return {.suffix = suffix, .shape = [at](int64_t age, Figures& figures) {
            if (age == at) figures.Set(Figure::kCpu, 1.0);
          }};
}

TEST_F(Query, NoByteOfAnotherNamespaceOrOfTheNodeLeavesTheAgent) {
  const MadeUpPod secret{.namespace_name = "bank", .deployment = "vault"};
  const MadeUpRecording recording(
      {{.end = 30}, secret}, 601,
      {secret.OomKill(5, kMebibyte),
       MadeUpPod().OomKill(6, kMebibyte),
       {.time = kMidnight, .kind = EventKind::kPressure, .message = "host"}});
  using query::v1::Query;
  for (const auto& [topic, step] : {std::pair(Query::HISTORY, 1),
                                    {Query::HISTORY, 60},
                                    {Query::HISTORY, 300},
                                    {Query::EVENTS, 0},
                                    {Query::PROFILES, 0}}) {
    Query query;
    query.set_topic(topic);
    query.set_step_seconds(step);
    query.set_namespace_name("shop");
    query.set_until(INT64_MAX);
    const auto read = [&] {
      const auto answer = query::AnswerFromRecording(query, recording.folder, nullptr);
      return query::Unpack(answer.value().data).value().SerializeAsString();
    };
    EXPECT_THAT(read(), HasSubstr("web"));
    for (const char* foreign : {"bank", "vault", "host"})
      EXPECT_THAT(read(), Not(HasSubstr(foreign)));
    query.set_is_about_node(true);
    for (const char* foreign : {"bank", "vault", "shop", "web"})
      EXPECT_THAT(read(), Not(HasSubstr(foreign)));
  }
}

TEST_F(Query, AClusterOfOneNodeGivesWhatItsRecordingDoes) {
  std::mt19937 random(7);
  const auto noisy = [&](int64_t age, Figures& figures) {
    figures.Set(Figure::kCpu, static_cast<double>(random() % 1000) / 1000);
    figures.Set(Figure::kRead, static_cast<double>(age) * 512);
  };
  const MadeUpRecording recording({{.first = 70, .end = 500, .shape = noisy}}, 661);
  AddNode("a", &recording);
  remote::Cluster cluster = Connect({});
  history::Reader reader = recording.Open();
  for (const Duration step : std::vector<Duration>{1s, 10s, 1min, kSummaryStep}) {
    const auto steps = [&](Recording& source) {
      std::vector<std::tuple<Value, Value, Value>> found;
      EXPECT_TRUE(history::ForEachStep(source, {kTenMinutes}, step, [&](const Moment& moment) {
                    for (const Row& row : moment.rows) {
                      if (row.entity->kind != Entity::Kind::kContainer) continue;
                      found.emplace_back(row.figures[Figure::kCpu], row.Peak(Figure::kCpu),
                                         row.figures[Figure::kRead]);
                    }
                    return absl::OkStatus();
                  }).ok());
      return found;
    };
    EXPECT_FALSE(steps(reader).empty());
    EXPECT_EQ(steps(cluster), steps(reader)) << step;
  }
}

TEST_F(Query, AWorkloadsPeakIsThatOfItsPodsOnAllNodesInOneSecond) {
  const MadeUpRecording a({Bursting("1", 100)}, 601);
  const MadeUpRecording b({Bursting("2", 100), Bursting("3", 400)}, 601);
  AddNode("a", &a);
  AddNode("b", &b);
  remote::Cluster cluster = Connect({.namespace_name = "shop"});
  const Moment whole = Whole(cluster, {.fold = table::Fold::kWorkload});
  EXPECT_THAT(Names(whole, Entity::Kind::kPod), ElementsAre("web-1@a", "web-2@b", "web-3@b"));
  EXPECT_DOUBLE_EQ(RowNamed(whole, "web").Peak(Figure::kCpu).value_or(0), 2.1);
}

// For a range of over an hour the nodes send summaries in place of seconds.
TEST_F(Query, AGroupsTotalsDoNotDependOnTheLengthOfTheRange) {
  using enum Figure;
  const auto pod = [](const char* deployment, const char* suffix, int64_t first, int64_t end) {
    const auto shape = [first](int64_t age, Figures& figures) {
      figures.Set(kMemoryLimit, 200 * kMebibyte);
      figures.Set(kIoPressure, (first + age) % 2 == 0 && first == 0 ? 0.4 : 0.1);
      figures.Set(kRead, static_cast<double>(age) * 512);
    };
    return MadeUpPod{"shop", deployment, suffix, first, end, shape};
  };
  // A rollout replaces web-1 by web-2, and `job` runs twice, the first time with two pods.
  const MadeUpRecording a(
      {pod("web", "1", 0, 420), pod("job", "1", 30, 60), pod("job", "3", 200, 230)}, 661);
  const MadeUpRecording b({pod("web", "2", 360, 661), pod("job", "2", 30, 60)}, 661);
  AddNode("a", &a);
  AddNode("b", &b);
  remote::Cluster cluster = Connect({.namespace_name = "shop"});
  const auto totals = [&](const char* name, table::Fold fold, Duration length) {
    std::vector<Moment> steps;
    const history::HistoryQuery query{{kMidnight, kMidnight + length - 1s}, {}, {.fold = fold}};
    EXPECT_TRUE(history::ForEachStep(cluster, query, 10min, [&](const Moment& step) {
                  steps.push_back(step);
                  return absl::OkStatus();
                }).ok());
    const Row& row = RowNamed(steps.at(0), name);
    return std::vector{row.figures[kCpu], row.figures[kMemoryLimit], row.figures[kIoPressure],
                       row.stats->increases[kRead]};
  };
  for (const Duration length : {10min, 120min}) {
    SCOPED_TRACE(length / 1min);
    EXPECT_THAT(totals("web", table::Fold::kWorkload, length),
                ElementsAre(0.11, 200 * kMebibyte, 0.25, (419 + 239) * 512));
    EXPECT_THAT(totals("job", table::Fold::kWorkload, length),
                ElementsAre(0.15, 200 * kMebibyte, 0.1, 3 * 29 * 512));
    EXPECT_THAT(totals("shop", table::Fold::kNamespace, length),
                ElementsAre(0.125, 200 * kMebibyte, 0.25, (419 + 239 + 3 * 29) * 512));
  }
}

TEST_F(Query, AGroupsTotalIsWholeOrAbsentInASummary) {
  using enum Figure;
  const auto pod = [](const char* suffix, int64_t first, Value disk) {
    const auto shape = [disk](int64_t, Figures& figures) {
      figures.Set(kMemoryLimit, 200 * kMebibyte);
      figures.Set(kDisk, disk);
    };
    return MadeUpPod{"shop", "web", suffix, first, 661, shape};
  };
  // The second node is a second behind with writing, and has not measured its pod's disk.
  const MadeUpRecording a({pod("1", 0, kMebibyte)}, 661);
  const MadeUpRecording b({pod("2", 610, {})}, 660);
  AddNode("a", &a);
  AddNode("b", &b);
  now_ = kMidnight + 662s;
  remote::Cluster cluster = Connect({.namespace_name = "shop"});
  const history::HistoryQuery query{
      {kMidnight, kMidnight + 120min - 1s}, {}, {.fold = table::Fold::kWorkload}};
  Row last;
  EXPECT_TRUE(history::ForEachStep(cluster, query, 10min, [&](const Moment& step) {
                last = RowNamed(step, "web");
                return absl::OkStatus();
              }).ok());
  EXPECT_EQ(last.figures[kMemoryLimit], 400 * kMebibyte);
  EXPECT_EQ(last.figures[kDisk], std::nullopt);
}

TEST_F(Query, SecondsAreSummedUpBesideAnotherNodesSummaries) {
  const MadeUpRecording a({Bursting("1", 100)}, 661);
  MadeUpPod late = Bursting("2", 50);
  late.first = 400;
  const MadeUpRecording b({late}, 661);
  a.DropSeconds();
  AddNode("a", &a);
  AddNode("b", &b);
  std::vector<Moment> moments;
  ASSERT_TRUE(Connect({})
                  .ReadMoments(kTenMinutes, false,
                               [&](const Moment& moment) {
                                 moments.push_back(moment);
                                 return true;
                               })
                  .ok());
  ASSERT_EQ(moments.size(), 2);
  const SummaryStats& stats = *RowNamed(moments[1], "web-2").stats;
  EXPECT_EQ(stats.seconds, 200);
  EXPECT_EQ(stats.peak_offsets[Figure::kCpu], 150);
}

// The event goes through the journal, a minute's block, a summary, the agent and the server.
TEST_F(Query, AnEventOfALaterVersionIsKeptShownAndPassedOnUnchanged) {
  history::stored::Event later;
  history::Encode(MadeUpPod().OomKill(6, kMebibyte), later);
  later.set_kind("overheated");
  later.set_is_warning(false);
  later.mutable_figures(0)->set_name("fanSpeed");
  later.add_details()->set_key("sensor");
  later.mutable_details(0)->set_value("gpu0");
  const MadeUpRecording recording({{}}, 661, {history::Decode(later)});
  recording.DropSeconds();
  AddNode("a", &recording);
  std::vector<Event> events;
  ASSERT_TRUE(
      Connect({}).ReadEvents(kTenMinutes, 0, [&](const Event& e) { events.push_back(e); }).ok());
  ASSERT_EQ(events.size(), 1);
  EXPECT_THAT(table::AsText(events[0]), HasSubstr("overheated  shop/web-1/app"));
  EXPECT_THAT(table::AsJson(events[0]), HasSubstr(R"("kind":"overheated")"));
  EXPECT_THAT(
      table::AsJson(events[0]),
      HasSubstr(R"("type":"Normal","fanSpeed":1,"memoryLimitBytes":1048576,"sensor":"gpu0")"));
  history::stored::Event received;
  history::Encode(events[0], received);
  received.clear_sequence();
  later.set_node("a");
  EXPECT_EQ(received.SerializeAsString(), later.SerializeAsString());
}

TEST_F(Query, NamesLabelsAndNodesSelect) {
  const MadeUpRecording a({{}, {.suffix = "2"}, {.deployment = "db"}}, 600);
  const MadeUpRecording b({{.suffix = "3"}}, 600);
  AddNode("a", &a);
  AddNode("b", &b);
  const auto pods = [&](remote::Selection scope) {
    remote::Cluster cluster = Connect(std::move(scope));
    return Names(Whole(cluster), Entity::Kind::kPod);
  };
  EXPECT_THAT(pods({.namespace_name = "shop", .pod = "web-2"}), ElementsAre("web-2@a"));
  EXPECT_THAT(pods({.selector = "app notin (web)"}), ElementsAre("db-1@a"));
  EXPECT_THAT(pods({.workload = {"Deployment", "web"}, .node = "a"}),
              ElementsAre("web-1@a", "web-2@a"));
  remote::Cluster nodes = Connect({remote::Selection::kUnwanted, remote::Selection::kRequired});
  EXPECT_THAT(Names(Whole(nodes), Entity::Kind::kNode), ElementsAre("host@a", "host@b"));
}

TEST_F(Query, ANodeThatCannotAnswerIsNamedAndTheRestIsGiven) {
  const MadeUpRecording whole({{}}, 600);
  const MadeUpRecording stopped({{.suffix = "2"}}, 120);
  AddNode("bare", nullptr);
  EXPECT_THAT(Refusal("/nodesamples"), HasSubstr("503 {"));
  EXPECT_THAT(Connect({}).FindExtent().status().message(), HasSubstr("bare (no agent"));
  AddNode("good", &whole);
  AddNode("stopped", &stopped);
  AddNode("silent", &whole);
  AddNode("unrecorded", &whole);
  agents_.folders["unrecorded"] = "";
  cluster_.NodeNamed("silent")->TakePush(std::make_shared<NodeUsage>(), MonoNow() - 5s);
  remote::Cluster cluster = Connect({});
  const Moment moment = Whole(cluster);
  EXPECT_THAT(Names(moment, Entity::Kind::kPod), ElementsAre("web-1@good", "web-2@stopped"));
  EXPECT_THAT(
      moment.missing_nodes,
      ElementsAre(Pair("bare", "no agent is connected"), Pair("silent", HasSubstr("silent")),
                  Pair("stopped", "its recording ends at 2026-01-05T00:01:59Z"),
                  Pair("unrecorded", "its agent does not record")));
}

TEST_F(Query, TheExtentTellsFiguresFromTheEventsThatOutlastThem) {
  const MadeUpRecording recording({{}}, 370, {MadeUpPod().OomKill(10, kMebibyte)});
  recording.KeepOnlyEventsOfSummaries();
  AddNode("a", &recording);
  const Extent extent = Connect({}).FindExtent().value();
  EXPECT_EQ(extent.all.since, kMidnight);
  EXPECT_EQ(extent.figures_since, kMidnight + 6min);
}

TEST_F(Query, ANodeThatCanNeverRunAnAgentIsMarked) {
  const MadeUpRecording recording({}, 1);
  AddNode("good", &recording);
  cluster_.PutNode({.name = "linux", .labels = {{{"kubernetes.io/os", "linux"}}}}, 1);
  cluster_.PutNode({.name = "windows", .labels = {{{"kubernetes.io/os", "windows"}}}}, 1);
  const auto api = MakeApi();
  const auto missing = remote::QueryClient(*api, {}).Head().value().head().missing_nodes;
  EXPECT_FALSE(missing.at("linux").is_unsupported);
  EXPECT_TRUE(missing.at("windows").is_unsupported);
}

TEST_F(Query, ANamespaceHasNoPastFromBeforeItWasCreated) {
  const MadeUpRecording recording({{.end = 100}, {.suffix = "2", .first = 200}}, 600);
  AddNode("a", &recording);
  cluster_.directory.PutNamespace("shop", {"second", kMidnight + 190s}, 1);
  const auto pods = [&] {
    remote::Selection shop;
    shop.namespace_name = "shop";
    shop.nodes = remote::Selection::kUnwanted;
    remote::Cluster cluster = Connect(shop);
    return Names(Whole(cluster), Entity::Kind::kPod);
  };
  EXPECT_THAT(pods(), ElementsAre("web-2@a"));
  const auto api = MakeApi();
  remote::QueryClient shop(*api, {.namespace_name = "shop"});
  const query::Reply before = shop.Histories({kMidnight, kMidnight + 1min}, 1s).value();
  EXPECT_TRUE(before.head().extent);
  EXPECT_FALSE(before.HasAny());
  cluster_.directory.RemoveNamespace("shop");
  const query::Reply deleted = shop.Histories(kTenMinutes, 1min).value();
  EXPECT_FALSE(deleted.HasAny());
  EXPECT_TRUE(deleted.missing_nodes().empty());
  cluster_.directory.SetNamespacesCurrent(false);
  EXPECT_THAT(Refusal("/namespaces/shop/podevents"), HasSubstr("503 "));
}

TEST_F(Query, ARefusalSparesTheOtherNodesTheirWork) {
  const MadeUpRecording recording({}, 1);
  AddNode("huge", &recording);
  AddNode("slow", &recording);
  agents_.answerers["huge"] = [](const auto&) { return absl::OutOfRangeError("it is too large"); };
  EXPECT_THAT(Refusal("/podhistories"), testing::ContainsRegex("^413.*too large"));
  EXPECT_THAT(agents_.cancelled, ElementsAre("slow"));

  push::AnswerQueue queue;
  queue.Add(7, query::PackedAnswer{std::string(1 << 20, 'x')});
  queue.Cancel(7);
  EXPECT_THAT(queue.TakePart().answer().failure(), HasSubstr("cancelled"));
  EXPECT_TRUE(queue.empty());
}

TEST_F(Query, AnAgentThatConnectsAnewIsAskedAgain) {
  const MadeUpRecording recording({{}}, 600);
  AddNode("a", &recording);
  agents_.loses_next_stream = true;
  remote::Cluster cluster = Connect({});
  EXPECT_THAT(Names(Whole(cluster), Entity::Kind::kPod), ElementsAre("web-1@a"));
  EXPECT_TRUE(cluster.missing_nodes().empty());
}

TEST_F(Query, EventsOfAllNodesComeInTheOrderOfTheirTimes) {
  const MadeUpRecording a({}, 600, {MadeUpPod().OomKill(9, 1), MadeUpPod().OomKill(1, 1)});
  const MadeUpRecording b({}, 600, {MadeUpPod().OomKill(5, 1)});
  AddNode("a", &a);
  AddNode("b", &b);
  std::string order;
  EXPECT_TRUE(
      Connect({}).ReadEvents(kTenMinutes, 0, [&](const Event& e) { order += e.node; }).ok());
  EXPECT_EQ(order, "aba");
}

TEST_F(Query, ANodeThatLeavesWhileItAnswersCountsOnceAndIsAskedOnce) {
  now_ = kMidnight + 10min;
  Event kill = MadeUpPod().OomKill(5, 1);
  const MadeUpRecording recording({}, 600, {kill});
  AddNode("a", &recording);
  kill.node = "a";
  int departures = 0;
  agents_.answerers["a"] = [&](const query::v1::Query& query) {
    const Spans all(kTenMinutes);
    store_.Put({.name = "a", .uid = absl::StrCat(++departures), .life = kTenMinutes},
               Backup{{kill}, {}, all, all, all});
    return query::AnswerFromRecording(query, recording.folder, nullptr);
  };
  const auto kills = [&] {
    const std::string reply = Refusal("/podevents?since=2026-01-05T00:00:00Z");
    return std::vector<std::string>(absl::StrSplit(reply, "oom-kill")).size() - 1;
  };
  EXPECT_EQ(kills(), 1);
  EXPECT_EQ(departures, 1);
}

TEST_F(Query, ProfilesOfAllNodesAddUp) {
  const MadeUpRecording a({{.end = 200}}, 600, {MadeUpPod().OomKill(199, kMebibyte)});
  const MadeUpRecording b({{.suffix = "2", .first = 150}, {.suffix = "3", .first = 500}}, 600);
  AddNode("a", &a);
  AddNode("b", &b);
  const Profiles profiles = Connect({}).ReadProfiles(kTenMinutes, 1min).value();
  ASSERT_EQ(profiles.size(), 1);
  const Profile& profile = profiles.at({"shop", "Deployment", "web", "app"});
  EXPECT_EQ(profile.start_up.seconds, 3 * 60);
  EXPECT_EQ(profile.steady.seconds, 140 + 390 + 40);
  EXPECT_EQ(profile.pods, 2);
  EXPECT_EQ(profile.killing_limit, kMebibyte);
  EXPECT_EQ(profile.spans.size(), 1);
}

TEST_F(Query, EachLimitHasARefusalThatNamesIt) {
  const std::string until = "&until=2026-02-01T00:00:00Z";
  for (const auto& [target, refusal] : std::vector<std::pair<std::string, std::string>>{
           {"/podevents?since=2025-12-01T00:00:00Z" + until, "400.*31 days"},
           {"/podevents?since=2026-03-01T00:00:00Z" + until, "400.*after until"},
           {"/podevents?since=yesterday", "400.*since: expected a time"},
           {"/podhistories?stepSeconds=1&since=2026-01-31T22:30:00Z" + until, "400.*3,600 steps"},
           {"/podhistories?stepSeconds=60&since=2026-01-31T20:00:00Z" + until,
            "400.*multiple of 5m"},
           {"/podhistories?stepSeconds=0", "400.*stepSeconds"},
           {"/podsamples?workload=service/web", "400.*KIND/NAME"},
           {"/podsamples?fieldSelector=metadata.name%3Dweb", "400.*fieldSelector"},
           {"/podsamples?node=" + std::string(3000, 'n'), "400.*2 KiB"},
           {"/podhistories?fold=pod", "400.*workload, namespace or total"},
           {"/nodesamples?fold=workload", "400.*expected total"},
           {"/podevents?fold=total", "400.*only samples and histories"},
           {"/podsamples?watch=true", "405"},
           {"/namespaces/shop/nodesamples", "404"},
           {"/namespaces/shop/podsamples/web/more", "404"}}) {
    EXPECT_THAT(Refusal(target), testing::ContainsRegex("^" + refusal)) << target;
  }
  for (int i = 0; i <= 5000; ++i) cluster_.PutPod({"shop", absl::StrCat("p", i), "", "a"}, 1);
  EXPECT_THAT(Refusal("/podsamples"), testing::ContainsRegex("^413.*5,000 pods"));
}

TEST_F(Query, RepliesThatAreNotReadCountAgainstTheirUserAlone) {
  std::vector<net::Response> unread(8);
  for (net::Response& reply : unread) reply = Get("/apis/cristat.io/v1/podevents", "ann");
  EXPECT_EQ(unread.back().status, 200);
  EXPECT_EQ(Get("/apis/cristat.io/v1/podevents", "ann").status, 429);
  EXPECT_EQ(Get("/apis/cristat.io/v1/podevents", "bob").status, 200);
  unread.clear();
  EXPECT_EQ(Get("/apis/cristat.io/v1/podevents", "ann").status, 200);
}

TEST(QueryLimiter, RatesAndBytesAreBounded) {
  cluster::QueryLimiter limiter;
  const MonoTime now = MonoNow();
  int admitted = 0;
  while (limiter.Admit("ann", now).ok()) ++admitted;
  EXPECT_EQ(admitted, 30);
  EXPECT_TRUE(limiter.Admit("ann", now + 100ms).ok());
  int spent = 0;
  while (limiter.Spend("ann", 5000, now).ok()) ++spent;
  EXPECT_EQ(spent, 4);

  const auto first = limiter.Admit("bob", now).value();
  EXPECT_TRUE(first->Hold(16 << 20).ok());
  EXPECT_TRUE(absl::IsOutOfRange(first->Hold(1)));
  EXPECT_TRUE(absl::IsResourceExhausted(limiter.Admit("bob", now).value()->Hold(9 << 20)));
  EXPECT_TRUE(limiter.Admit("cal", now).value()->Hold(9 << 20).ok());
}

TEST(QueryAnswers, ALongOneComesWholeAndLetsAShortOnePass) {
  std::mt19937 random(1);
  query::v1::Answer piece;
  std::string& noise = *piece.add_events()->mutable_message();
  for (int i = 0; i < 1 << 20; ++i) noise += static_cast<char>(random());
  query::Packer packer;
  ASSERT_TRUE(packer.Add(piece).ok());
  push::AnswerQueue queue;
  queue.Add(1, query::PackedAnswer{packer.Finish().value()});
  queue.Add(2, query::PackedAnswer());
  cluster::AwaitedAnswers awaited;
  std::string packed;
  size_t size_when_short_came = 0;
  awaited.Add(nullptr, 1, [&](const Node*, const auto& part) { packed += part.value().data(); });
  awaited.Add(nullptr, 2, [&](const Node*, const auto&) { size_when_short_came = packed.size(); });
  while (!queue.empty()) ASSERT_TRUE(awaited.Take(nullptr, queue.TakePart().answer()).ok());
  EXPECT_EQ(size_when_short_came, 32 << 10);
  EXPECT_EQ(query::Unpack(packed).value().events(0).message(), noise);
  EXPECT_FALSE(query::Unpack(packed.substr(0, packed.size() - 1)).ok());

  push::v1::AnswerPart unasked;
  unasked.set_query_id(1);
  EXPECT_FALSE(awaited.Take(nullptr, unasked).ok());
}

TEST(QueryAnswers, OneOverTheLimitIsRefused) {
  std::mt19937_64 random(2);
  query::Packer packer;
  absl::Status status;
  size_t mebibytes = 0;
  for (; status.ok() && mebibytes < 20; ++mebibytes) {
    std::vector<uint64_t> noise(1 << 17);
    std::ranges::generate(noise, std::ref(random));
    query::v1::Answer piece;
    piece.add_events()->set_message(noise.data(), noise.size() * sizeof noise[0]);
    status = packer.Add(piece);
  }
  EXPECT_TRUE(absl::IsOutOfRange(status));
  EXPECT_THAT(mebibytes, testing::AnyOf(8, 9));
}

TEST(QueryAnswers, AnAgentThatOwesManyIsSentNoMore) {
  cluster::AwaitedAnswers awaited;
  std::string failure;
  const auto listener = [&](const Node*, const auto& part) { failure = part.value().failure(); };
  for (uint64_t id = 1; id <= 64; ++id) ASSERT_TRUE(awaited.Add(nullptr, id, listener));
  EXPECT_FALSE(awaited.Add(nullptr, 65, listener));
  EXPECT_THAT(failure, HasSubstr("too many queries"));
}

TEST(QueryAnswers, AStalledAgentAndALateQueryGiveNoFigures) {
  query::Responder responder({nullptr, [] { return true; }});
  auto interest = std::make_shared<bool>();
  const auto ask = [&](uint32_t timeout_ms) {
    query::v1::Query query;
    query.set_timeout_ms(timeout_ms);
    const auto status = std::make_shared<std::promise<absl::Status>>();
    responder.Ask(query.SerializeAsString(), "ann", interest,
                  [status](const auto& answer) { status->set_value(answer.status()); });
    return status->get_future().get().ToString();
  };
  EXPECT_THAT(ask(60'000), HasSubstr("stalled"));
  EXPECT_THAT(ask(0), HasSubstr("in time"));
  interest.reset();
  EXPECT_THAT(ask(60'000), HasSubstr("nobody waits"));
  EXPECT_THAT(query::AnswerFromFrame({}, {}).status().ToString(), HasSubstr("yet to hear"));
}

}  // namespace
}  // namespace cristat::test::queries
