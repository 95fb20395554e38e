// The gaps of an answer, checked second by second against what a made-up cluster really lacks.

#include <gmock/gmock.h>

#include <random>

#include "absl/strings/str_cat.h"
#include "agent/cluster/ledger/find_gaps.h"
#include "agent/cluster/ledger/missing_time.h"

namespace cristat::test::ledger_gaps {
namespace {

using cluster::GapList;
using cluster::LedgerIndex;
using cluster::NodeEntry;
using cluster::NodeOutcome;
using cluster::QueryRequest;
using cluster::StoredLedger;
using cluster::Tenancy;
using query::v1::Query;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr WallTime kStart = FromUnixSeconds(1'800'000'000);

TimeRange Seconds(int first, int last) { return {kStart + first * 1s, kStart + last * 1s}; }
bool Has(const Spans& spans, WallTime time) { return !spans.Within({time, time}).empty(); }

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}
  int Below(int bound) { return static_cast<int>(engine_() % bound); }
  TimeRange Range() {
    const int first = Below(100);
    return Seconds(first, first + Below(60));
  }
  Spans SomeSpans() {
    Spans spans;
    for (int i = Below(4); i > 0; --i) spans.Add(Range());
    return spans;
  }

 private:
  std::mt19937 engine_;
};

QueryRequest Request(Query::Topic topic, const std::string& namespace_name = "") {
  QueryRequest request;
  request.query.set_topic(topic);
  request.query.set_namespace_name(namespace_name);
  return request;
}

Tenancy Tenant(const std::string& namespace_name, const std::string& name, Spans spans) {
  return {namespace_name, namespace_name + "-uid", {"Deployment", name}, std::move(spans)};
}

// Returns the seconds in which a sum over the workload is partial.
Spans Marked(const std::vector<Gap>& gaps, const Tenancy& tenant, bool only_hiding = false) {
  Spans marked;
  for (const Gap& gap : gaps) {
    if ((gap.namespace_name.empty() || gap.namespace_name == tenant.namespace_name) &&
        (gap.workload.kind.empty() || gap.workload == tenant.workload) &&
        (gap.may_hide_oom_kill || !only_hiding)) {
      marked.Add(gap.span);
    }
  }
  return marked;
}

// A ledger with no directory behind it.
struct Past {
  NodeEntry& Departed(const std::string& name, TimeRange life) {
    return entries.emplace_back(
        NodeEntry{.name = name, .uid = absl::StrCat("uid-", entries.size(), "."), .life = life});
  }

  NodeEntry& Live(const std::string& name, WallTime since) {
    NodeEntry& entry = Departed(name, {since});
    const auto object =
        std::make_shared<cluster::NodeObject>(cluster::NodeObject{.name = name, .uid = entry.uid});
    live[object->name] = {object, entry.life};
    return entry;
  }

  std::vector<Gap> Gaps(const QueryRequest& request, TimeRange range) const {
    auto stored = std::make_shared<StoredLedger>(rest);
    for (const NodeEntry& entry : entries) {
      stored->nodes.push_back(std::make_shared<NodeEntry>(entry));
    }
    return FindGaps({cluster, LedgerIndex(stored), live, now}, request, range, outcomes);
  }

  cluster::Cluster cluster;
  std::deque<NodeEntry> entries;
  StoredLedger rest;
  cluster::LiveNodes live;
  cluster::NodeOutcomes outcomes;
  WallTime now = kStart + 24h;
};

TEST(LedgerGaps, MarkExactlyTheSecondsThatAWorkloadCanLack) {
  const std::vector<Tenancy> tenants = {Tenant("a", "web", {}), Tenant("a", "db", {}),
                                        Tenant("b", "web", {})};
  for (unsigned seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    Past past;
    for (int i = 0; i < 4; ++i) {
      const std::string name = absl::StrCat("node-", i);
      const bool is_live = dice.Below(2) == 0;
      NodeEntry& entry =
          is_live ? past.Live(name, dice.Range().since) : past.Departed(name, dice.Range());
      entry.tenancy_spans = dice.SomeSpans();
      for (Tenancy tenant : tenants) {
        tenant.spans = dice.SomeSpans();
        entry.tenancies.push_back(tenant);
      }
      entry.event_spans = dice.SomeSpans();
      entry.profile_spans = dice.SomeSpans();
      const bool answers = is_live && dice.Below(2) == 0;
      past.outcomes[name] = {answers ? dice.SomeSpans() : Spans(), answers};
    }
    const auto topic = std::array{Query::HISTORY, Query::EVENTS, Query::PROFILES}[dice.Below(3)];
    const TimeRange range = dice.Range();
    QueryRequest request = Request(topic, "a");
    request.is_confined = true;
    const std::vector<Gap> gaps = past.Gaps(request, range);

    for (size_t who = 0; who < 2; ++who) {
      Spans expected;
      for (const NodeEntry& entry : past.entries) {
        const NodeOutcome& outcome = past.outcomes[entry.name];
        const Spans& saved = topic == Query::EVENTS ? entry.event_spans : entry.profile_spans;
        for (WallTime time = range.since; time <= range.until; time += 1s) {
          const bool is_known = outcome.has_answered ? Has(outcome.known, time)
                                                     : topic != Query::HISTORY && Has(saved, time);
          const bool can_have_run =
              !Has(entry.tenancy_spans, time) || Has(entry.tenancies[who].spans, time);
          if (entry.life.Overlaps(time, time) && !is_known && can_have_run) {
            expected.Add({time, time});
          }
        }
      }
      EXPECT_EQ(Marked(gaps, tenants[who]), expected);
    }
    for (const Gap& gap : gaps) {
      EXPECT_NE(gap.namespace_name, "b");
      EXPECT_EQ(gap.node.empty(), gap.namespace_name.empty());
    }
  }
}

TEST(LedgerGaps, GoByThePodsThatTheDirectorySaw) {
  const auto labels = std::make_shared<Labels>(Labels{{"role", "primary"}});
  const cluster::Occupancy occupancy{
      "node",
      Spans(Seconds(0, 100)),
      {{"a", "old", "db-0", "", {"StatefulSet", "db"}, labels, Seconds(0, 20)},
       {"a", "new", "db-0", "", {"StatefulSet", "db"}, labels, Seconds(40, 60)},
       {"a", "new", "db-1", "", {"StatefulSet", "db"}, std::make_shared<Labels>(), Seconds(0, 99)},
       {"a", "new", "sync-29-x", "", {"CronJob", "sync"}, nullptr, Seconds(70, 75)}}};
  const auto spans = [&](const std::function<void(QueryRequest&)>& narrow) {
    QueryRequest request = Request(Query::HISTORY, "a");
    request.namespace_identity = {"new"};
    narrow(request);
    GapList gaps;
    AttributeGaps(request, occupancy, {Spans(Seconds(10, 80)), "down"}, gaps);
    std::vector<TimeRange> found;
    for (const Gap& gap : gaps.Take()) found.push_back(gap.span);
    return found;
  };
  const auto workload = [](const char* kind, const char* name) {
    return [=](QueryRequest& request) {
      request.query.mutable_workload()->set_kind(kind);
      request.query.mutable_workload()->set_name(name);
    };
  };
  EXPECT_THAT(spans([](auto& request) { request.query.set_pod("db-0"); }),
              ElementsAre(Seconds(40, 60)));
  EXPECT_THAT(spans([](auto& request) { request.labels = *LabelSelector::Parse("role=primary"); }),
              ElementsAre(Seconds(40, 60), Seconds(70, 75)));
  EXPECT_THAT(spans(workload("Job", "sync-29")), ElementsAre(Seconds(70, 75)));
  EXPECT_THAT(spans(workload("Job", "db-1")), IsEmpty());
  EXPECT_THAT(spans(workload("Deployment", "db")), IsEmpty());
  EXPECT_THAT(spans([](auto& request) { request.query.set_namespace_name("b"); }), IsEmpty());
}

TEST(LedgerGaps, HideAKillOnlyWhereOneCanHaveBeenMissed) {
  const Tenancy web = Tenant("a", "web", Spans(Seconds(0, 1000)));
  const auto hidden = [&](const std::function<void(Past&)>& make) {
    Past past;
    make(past);
    return Marked(past.Gaps(Request(Query::PROFILES), Seconds(0, 1000)), web, true).ranges();
  };
  const auto saved = [&](Past& past) -> NodeEntry& {
    NodeEntry& entry = past.Departed("spot", Seconds(0, 1000));
    entry.tenancies = {web};
    entry.tenancy_spans = web.spans;
    entry.profile_spans = entry.oom_kill_spans = Spans(Seconds(30, 600));
    entry.no_kill_spans = Spans(Seconds(0, 29));
    return entry;
  };
  EXPECT_THAT(hidden(saved), ElementsAre(Seconds(601, 1000)));
  EXPECT_THAT(hidden([&](Past& past) { saved(past).no_kill_spans.Add(Seconds(601, 1000)); }),
              IsEmpty());
  EXPECT_THAT(hidden([](Past& past) { past.Departed("unseen", Seconds(5, 50)); }),
              ElementsAre(Seconds(5, 50)));
  EXPECT_THAT(
      hidden([](Past& past) { past.Departed("win", Seconds(5, 50)).can_run_agent = false; }),
      IsEmpty());
  EXPECT_THAT(hidden([](Past& past) { past.Live("agentless", kStart); }),
              ElementsAre(Seconds(0, 1000)));
  EXPECT_THAT(hidden([](Past& past) {
                past.Live("aged", kStart);
                past.outcomes["aged"] = {Spans(Seconds(300, 400)), true};
                past.outcomes["aged"].known.Add(Seconds(500, 900));
              }),
              ElementsAre(Seconds(901, 1000)));
  EXPECT_THAT(hidden([](Past& past) {
                past.rest.lost_profiles = {
                    {.span = Seconds(7, 9), .namespace_name = "a", .may_hide_oom_kill = true},
                    {.span = Seconds(1, 2), .namespace_name = "b", .may_hide_oom_kill = true}};
              }),
              ElementsAre(Seconds(7, 9)));
}

TEST(LedgerGaps, LeaveOutTheSecondsThatAnAgentHasYetToWrite) {
  Past past;
  past.now = kStart + 100s;
  past.Live("node", kStart);
  past.outcomes["node"] = {Spans(Seconds(0, 96)), true};
  EXPECT_THAT(past.Gaps(Request(Query::EVENTS), Seconds(0, 500)), IsEmpty());
  EXPECT_EQ(past.Gaps(Request(Query::HISTORY), Seconds(0, 500)).at(0).span, Seconds(97, 100));
}

TEST(LedgerGaps, AreFilledByTheArchiveOfNodesWhoseTenanciesWereMerged) {
  Past past;
  const Tenancy web = Tenant("a", "web", Spans(Seconds(0, 300)));
  past.Departed("first", Seconds(0, 100)).has_merged_tenancies = true;
  past.Departed("second", Seconds(50, 300)).has_merged_tenancies = true;
  NodeEntry& nameless = past.Departed("", Seconds(0, 300));
  nameless.tenancies = {web};
  nameless.tenancy_spans = web.spans;
  const auto marked = [&] {
    return Marked(past.Gaps(Request(Query::HISTORY), Seconds(0, 500)), web).ranges();
  };
  EXPECT_THAT(marked(), ElementsAre(Seconds(0, 300)));
  past.outcomes["first"].known = Spans(Seconds(0, 89));
  past.outcomes["second"].known = Spans(Seconds(50, 279));
  EXPECT_THAT(marked(), ElementsAre(Seconds(90, 100), Seconds(280, 300)));
  past.rest.forgotten_until = kStart + 20s;
  EXPECT_THAT(marked(), ElementsAre(Seconds(0, 20), Seconds(90, 100), Seconds(280, 300)));
}

TEST(LedgerGaps, AreFilledByTheDiskOfANodeThatHasComeBack) {
  Past past;
  past.Departed("node", Seconds(0, 100)).event_spans = Spans(Seconds(0, 70));
  past.Live("node", kStart + 150s);
  past.outcomes["node"] = {Spans(Seconds(71, 200)), true};
  EXPECT_THAT(past.Gaps(Request(Query::EVENTS), Seconds(0, 200)), IsEmpty());
  past.outcomes["node"].known = Spans(Seconds(150, 200));
  const std::vector<Gap> gaps = past.Gaps(Request(Query::EVENTS), Seconds(0, 200));
  ASSERT_EQ(gaps.size(), 1);
  EXPECT_EQ(gaps[0].span, Seconds(71, 100));
}

TEST(LedgerGaps, SayThatAStoredProfileIsNotThatOfOnePodOrNode) {
  Past past;
  NodeEntry& entry = past.Departed("gone", Seconds(0, 100));
  entry.tenancy_spans = entry.profile_spans = entry.oom_kill_spans = Spans(entry.life);
  entry.tenancies = {Tenant("a", "web", entry.tenancy_spans),
                     {"a", "a-uid", {"Pod", "lone"}, entry.tenancy_spans}};
  const auto count = [&](const char* pod, const char* node) {
    QueryRequest request = Request(Query::PROFILES, "a");
    request.query.set_pod(pod);
    request.node = node;
    return std::ranges::count(past.Gaps(request, Seconds(0, 100)), true, &Gap::may_hide_oom_kill);
  };
  EXPECT_EQ(count("", ""), 0);
  EXPECT_EQ(count("lone", ""), 0);
  EXPECT_EQ(count("db-0", ""), 0);
  EXPECT_EQ(count("web-5d-x", ""), 1);
  EXPECT_EQ(count("", "gone"), 2);
}

TEST(LedgerGaps, StayWithTheirWorkloadsOnALargeCluster) {
  Past past;
  for (int i = 0; i < 5000; ++i) {
    const std::string name = absl::StrCat("live-", i);
    past.Live(name, kStart);
    past.outcomes[name] = {Spans(Seconds(0, 3600)), true};
  }
  for (int i = 0; i < 500; ++i) {
    NodeEntry& entry = past.Departed(absl::StrCat("gone-", i), Seconds(0, 100 + 7 * i));
    entry.tenancy_spans = Spans(entry.life);
    entry.profile_spans = entry.oom_kill_spans = Spans(Seconds(0, 90 + 7 * i));
    if (i > 0) entry.no_kill_spans = Spans(Seconds(91 + 7 * i, 100 + 7 * i));
    for (int pod = 0; pod < 30; ++pod) {
      entry.tenancies.push_back(
          Tenant("a", absl::StrCat("web-", (30 * i + pod) % 900), entry.tenancy_spans));
    }
  }
  const std::vector<Gap> gaps = past.Gaps(Request(Query::PROFILES), Seconds(0, 3600));
  EXPECT_LE(gaps.size(), GapList::kMaxGaps);
  EXPECT_EQ(std::ranges::count(gaps, true, &Gap::may_hide_oom_kill), 30);
  EXPECT_EQ(Marked(gaps, Tenant("a", "elsewhere", {})), Spans());
}

TEST(GapList, StaysBoundedAndLosesNoSecond) {
  for (const auto& [workloads, count] : {std::pair(20, 900), {20, 6000}, {3000, 6000}}) {
    Dice dice(count);
    GapList list;
    std::map<int, Tenancy> truth;
    for (int i = 0; i < count; ++i) {
      const int who = dice.Below(workloads);
      const Tenancy like = Tenant(absl::StrCat("space-", who % 7), absl::StrCat("web-", who), {});
      const int first = dice.Below(600'000);
      const Spans spans(Seconds(first, first + 30));
      truth.try_emplace(who, like).first->second.spans.Add(spans);
      list.Add({{}, absl::StrCat("node-", i), "left", like.namespace_name, like.workload}, spans);
    }
    list.Add({{}, "down", "silent", "x", {"Deployment", "y"}, "", false, true},
             Spans(Seconds(1, 2)));
    const std::vector<Gap> gaps = list.Take();
    EXPECT_LE(gaps.size(), GapList::kMaxGaps);
    EXPECT_TRUE(std::ranges::is_sorted(gaps, {}, [](const Gap& gap) { return gap.span.since; }));
    EXPECT_EQ(std::ranges::find(gaps, true, &Gap::may_hide_oom_kill)->node, "down");
    for (auto entry = truth.begin(); entry != truth.upper_bound(20); ++entry) {
      const Spans marked = Marked(gaps, entry->second);
      EXPECT_EQ(cluster::Without(entry->second.spans, marked), Spans());
      if (count == 900) {
        EXPECT_EQ(marked, entry->second.spans);
      }
    }
  }
}

}  // namespace
}  // namespace cristat::test::ledger_gaps
