// The figures of a cluster's history equal a truth that is worked out from single seconds.

#include <list>
#include <random>

#include "agent/history/aggregator.h"
#include "agent/history/group_totals.h"
#include "agent/history/partial_rows.h"
#include "tests/unit/made_up_cluster.h"

namespace cristat::test::join_figures {
namespace {

using enum Figure;
using testing::ElementsAre;

using JoinedFigures = MadeUpCluster;

constexpr int64_t kStorySeconds = 900;
constexpr TimeRange kStoryRange{kMidnight, kMidnight + (kStorySeconds - 1) * 1s};

table::ViewOptions ByWorkload() { return {.fold = table::Fold::kWorkload}; }

// Returns the row of the table of `history`, which sums up all steps.
Moment SumOfSteps(Recording& recording, const history::HistoryQuery& query, Duration step) {
  history::Aggregator whole(query.range.since);
  const absl::Status status = history::ForEachMoment(recording, query, step, [&](const Moment& it) {
    whole.Add(it);
    return absl::OkStatus();
  });
  EXPECT_TRUE(status.ok()) << status;
  return whole.Take();
}

// Three nodes, one of whose agents is down for a while. The two pods of a StatefulSet move between
// them, and those of a Deployment are replaced with some overlap.
class Story {
 public:
  struct Truth {
    int64_t seconds = 0;
    double cpu_sum = 0;
    double cpu_peak = 0;
    double request = 0;
    double written = 0;
    double kills = 0;
  };

  explicit Story(uint32_t seed) : random_(seed) {
    const int64_t down = 300 * Pick(0, 2) + Pick(20, 200);
    hole_ = {down, down + Pick(1, 60)};
    for (const char* ordinal : {"0", "1"}) {
      for (int64_t first = Pick(1, 30); first < kStorySeconds;) {
        first = Run("db", "StatefulSet", ordinal, first) + Pick(0, 40);
      }
    }
    for (int64_t first = Pick(1, 30); first < kStorySeconds;) {
      first = Run("web", "Deployment", absl::StrCat(first), first) + Pick(-20, 20);
    }
    for (size_t node = 0; node < pods_.size(); ++node) {
      recordings.emplace_back(pods_[node], kStorySeconds + 61, std::vector<Event>(),
                              node == 0 ? hole_ : std::pair<int64_t, int64_t>());
    }
  }

  bool HasHole(TimeRange range) const {
    return range.Overlaps(kMidnight + hole_.first * 1s, kMidnight + (hole_.second - 1) * 1s);
  }

  // Of what was recorded. A counter's rise in the hole shows in the first second after it.
  Truth TruthOf(const std::string& workload, TimeRange range) const {
    std::map<int64_t, Truth> seconds;
    for (size_t node = 0; node < pods_.size(); ++node) {
      for (const MadeUpPod& pod : pods_[node]) {
        double written = 0;
        for (int64_t at = pod.first; pod.deployment == workload && at < pod.end; ++at) {
          if (node == 0 && at >= hole_.first && at < hole_.second) continue;
          Figures figures;
          pod.shape(at - pod.first, figures);
          const double before = std::exchange(written, *figures[kWritten]);
          if (!range.Overlaps(kMidnight + at * 1s, kMidnight + at * 1s)) continue;
          Truth& second = seconds[at];
          second.cpu_sum += *figures[kCpu];
          second.request += *figures[kCpuRequest];
          second.written += written - before;
          second.kills += *figures[kNewOomKills];
        }
      }
    }
    Truth truth;
    for (const auto& [at, second] : seconds) {
      truth = {truth.seconds + 1,
               truth.cpu_sum + second.cpu_sum,
               std::max(truth.cpu_peak, second.cpu_sum),
               second.request,
               truth.written + second.written,
               truth.kills + second.kills};
    }
    return truth;
  }

  std::list<MadeUpRecording> recordings;

 private:
  int64_t Pick(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random_() % (most - least + 1));
  }

  // Adds a pod to some node, and returns its end.
  int64_t Run(const char* workload, const char* kind, const std::string& suffix, int64_t first) {
    const int64_t end = first + Pick(40, 330);
    const auto shape = [salt = Pick(1, 999), kill = Pick(1, 200)](int64_t age, Figures& it) {
      it.Set(kCpu, static_cast<double>((age * age * salt + age) % 997) / 1000);
      it.Set(kCpuRequest, 0.1);
      it.Set(kWritten, static_cast<double>(age + 1) * 512);
      it.Set(kOomKills, age >= kill ? 1.0 : 0.0);
      it.Set(kNewOomKills, age == kill ? 1.0 : 0.0);
    };
    pods_[Pick(0, 2)].push_back({"shop", workload, suffix, first, end, shape, kind});
    return end;
  }

  std::mt19937 random_;
  std::array<std::vector<MadeUpPod>, 3> pods_;
  std::pair<int64_t, int64_t> hole_;
};

// Without `needs_peaks` a peak may be absent, but is never wrong.
void ExpectTruth(const Story& story, const Moment& step, bool needs_peaks) {
  const TimeRange span{step.time, step.end};
  SCOPED_TRACE(
      absl::StrCat("seconds ", (step.time - kMidnight) / 1s, " to ", (step.end - kMidnight) / 1s));
  EXPECT_EQ(!step.gaps.empty(), story.HasHole(span));
  for (const char* workload : {"db", "web"}) {
    SCOPED_TRACE(workload);
    const Story::Truth truth = story.TruthOf(workload, span);
    const auto row = std::ranges::find_if(step.rows, [&](const Row& it) {
      return it.entity->kind == Entity::Kind::kWorkload && it.entity->name == workload;
    });
    ASSERT_EQ(row != step.rows.end(), truth.seconds > 0);
    if (truth.seconds == 0) continue;
    EXPECT_EQ(row->is_partial, story.HasHole(span));
    EXPECT_NEAR(row->figures[kCpuRequest].value_or(0), truth.request, 1e-9);
    EXPECT_EQ(row->stats->increases[kWritten], truth.written);
    EXPECT_EQ(row->stats->increases[kOomKills], truth.kills);
    if (!needs_peaks && !row->Peak(kCpu)) continue;
    EXPECT_NEAR(row->Peak(kCpu).value_or(-1), truth.cpu_peak, 1e-9);
    EXPECT_EQ(row->stats->seconds, truth.seconds);
    EXPECT_NEAR(row->figures[kCpu].value_or(0), truth.cpu_sum / truth.seconds, 5e-4);
  }
}

class JoinedStory : public MadeUpCluster, public testing::WithParamInterface<uint32_t> {};

TEST_P(JoinedStory, EveryStepEqualsTheTruth) {
  const Story story(GetParam());
  for (const MadeUpRecording& recording : story.recordings) {
    AddNode(absl::StrCat("node-", agents_.folders.size()), &recording);
  }
  remote::Cluster cluster = Connect({.namespace_name = "shop"});
  const history::HistoryQuery query{kStoryRange, {}, ByWorkload()};
  const auto check = [&](const std::vector<Duration>& steps, bool needs_peaks) {
    for (const Duration step : steps) {
      SCOPED_TRACE(absl::StrCat("step ", step / 1s, needs_peaks ? "" : ", with summaries"));
      for (const Moment& it : Steps(cluster, query, step)) ExpectTruth(story, it, needs_peaks);
      ExpectTruth(story, SumOfSteps(cluster, query, step), needs_peaks);
    }
  };
  check({1s, 7s, 45s, 1min, 5min, 1h}, /*needs_peaks=*/true);
  std::next(story.recordings.begin(), GetParam() % 3)->DropSeconds();
  check({1s, 1min, 10min}, /*needs_peaks=*/false);
}

INSTANTIATE_TEST_SUITE_P(Seeds, JoinedStory, testing::Values(1, 2, 3));

TEST_F(JoinedFigures, APodThatMovesIsOneRowWithWhatItWroteOnBothNodes) {
  const auto pod = [](int64_t first, int64_t end, double mebibytes, double kills) {
    const auto shape = [=](int64_t age, Figures& figures) {
      figures.Set(kWritten, age < 20 ? 0 : mebibytes * kMebibyte);
      figures.Set(kOomKills, age < 50 ? 0 : kills);
    };
    return MadeUpPod{"shop", "db", "0", first, end, shape, "StatefulSet"};
  };
  // The first pod was deleted by force, and runs on for a while beside the second.
  const MadeUpRecording a({pod(10, 260, 20, 1)}, 661);
  const MadeUpRecording b({pod(230, 661, 10, 0)}, 661);
  AddNode("a", &a);
  AddNode("b", &b);
  remote::Cluster cluster = Connect({.namespace_name = "shop"});
  for (const Duration step : std::vector<Duration>{1s, 10s, 30s, 2min, 5min, 10min}) {
    SCOPED_TRACE(step / 1s);
    const Moment whole = SumOfSteps(cluster, {kTenMinutes}, step);
    EXPECT_THAT(Names(whole, Entity::Kind::kPod), ElementsAre("db-0@b"));
    for (const Row& row : whole.rows) {
      EXPECT_EQ(row.stats->increases[kWritten], 30 * kMebibyte);
      EXPECT_EQ(row.stats->increases[kOomKills], 1);
    }
    for (const Moment& it : Steps(cluster, {kTenMinutes}, step)) EXPECT_LE(it.rows.size(), 2);
  }
}

void WriteEachSecond(int64_t age, Figures& figures) {
  figures.Set(kWritten, static_cast<double>(age + 1) * kMebibyte);
}

TEST_F(JoinedFigures, APodThatIsReplacedOnItsNodeKeepsWhatItWroteInASummarysFirstSecond) {
  const MadeUpRecording recording({{.first = 10, .end = 400, .shape = WriteEachSecond},
                                   {.first = 420, .shape = WriteEachSecond}},
                                  661);
  recording.DropSeconds();
  AddNode("a", &recording);
  remote::Cluster cluster = Connect({.namespace_name = "shop"});
  for (const Duration step : std::vector<Duration>{1s, 10s, 5min, 10min}) {
    const Moment whole = SumOfSteps(cluster, {kTenMinutes}, step);
    for (const char* name : {"web-1", "app"}) {
      EXPECT_EQ(RowNamed(whole, name).stats->increases[kWritten], (390 + 180) * kMebibyte)
          << name << " at step " << step / 1s;
    }
  }
}

TEST_F(JoinedFigures, ASelectorCountsOnlyWhatAPodWroteWhileItMatched) {
  // web-1 is a standby for over Aggregator::kMaxAbsence, and web-2 only at first and for a moment.
  const auto role_1 = [](int64_t at) { return at < 100 || at >= 900 ? "primary" : "standby"; };
  const auto role_2 = [](int64_t at) {
    return at < 15 || (at >= 1000 && at < 1003) ? "standby" : "primary";
  };
  const MadeUpRecording recording(
      {{.first = 10, .shape = WriteEachSecond, .role = role_1},
       {.suffix = "2", .first = 10, .shape = WriteEachSecond, .role = role_2}},
      1261);
  AddNode("a", &recording);
  const TimeRange range{kMidnight, kMidnight + 20min - 1s};
  const auto check = [&](Recording& source, const table::ViewOptions& view, Duration step) {
    SCOPED_TRACE(step / 1s);
    const Moment whole = SumOfSteps(source, {range, {}, view}, step);
    // The second in which a pod comes to match gives the value to start from.
    EXPECT_EQ(RowNamed(whole, "web-1").stats->increases[kWritten], (90 + 299) * kMebibyte);
    EXPECT_EQ(RowNamed(whole, "web-2").stats->increases[kWritten], (984 + 196) * kMebibyte);
  };
  remote::Cluster cluster = Connect({.namespace_name = "shop", .selector = "role=primary"});
  for (const Duration step : std::vector<Duration>{1s, 10s, 30s, 5min, 1h})
    check(cluster, {}, step);
  history::Reader on_node = recording.Open();
  table::ViewOptions view;
  view.pods.selector = LabelSelector::Parse("role=primary").value();
  check(on_node, view, 1s);
}

MadeUpPod Replica(const char* suffix, int64_t first, int64_t end, double peak) {
  const auto shape = [peak](int64_t age, Figures& figures) {
    figures.Set(kCpuRequest, 0.1);
    if (age == 5) figures.Set(kCpu, peak);
  };
  return {"shop", "web", suffix, first, end, shape};
}

std::vector<MadeUpPod> RestartedReplica() {
  return {Replica("1", 0, 40, 1), Replica("2", 60, 100, 3), Replica("3", 120, 160, 2),
          Replica("4", 180, 661, 1)};
}

TEST_F(JoinedFigures, AReplicaThatIsRestartedCountsOnceAndKeepsItsPeakInSummaries) {
  const MadeUpRecording recording(RestartedReplica(), 661);
  recording.DropSeconds();
  AddNode("a", &recording);
  remote::Cluster cluster = Connect({.namespace_name = "shop"});
  for (const Duration length : std::vector<Duration>{10min, 3h, 48h}) {
    const Moment whole =
        SumOfSteps(cluster, {{kMidnight, kMidnight + length}, {}, ByWorkload()}, 1h);
    EXPECT_EQ(RowNamed(whole, "web").figures[kCpuRequest], 0.1);
    EXPECT_EQ(RowNamed(whole, "web").Peak(kCpu), 3);
  }
}

TEST(GroupRows, ASummaryOfTheLastReleaseCountsARestartedReplicaOnce) {
  history::Aggregator aggregator;
  for (int64_t second = 0; second < 300; ++second) {
    Moment moment{kMidnight + second * 1s, kMidnight + second * 1s};
    for (const MadeUpPod& pod : RestartedReplica()) pod.AddRows(second, moment);
    aggregator.Add(moment);
  }
  history::BlockBuilder builder;
  builder.Add(aggregator.Take());
  history::stored::Block block = builder.Take();
  block.mutable_summary()->clear_has_first_and_last();
  for (history::stored::Entity& entity : *block.mutable_entities()) {
    entity.clear_first_created_at();
    entity.clear_seconds_before();
    entity.clear_seconds_after();
  }
  Moment summary = *history::BlockMoments::Open(block, {}).value()->Next();
  history::AddGroups(Entity::Kind::kWorkload, summary);
  EXPECT_EQ(summary.rows.back().figures[kCpuRequest], 0.1);
  EXPECT_EQ(summary.rows.back().Peak(kCpu), 3);
}

TEST_F(JoinedFigures, APeakIsAbsentOnceTheSecondsOfPodsThatRanAtOnceAreGone) {
  const MadeUpRecording a({Replica("1", 0, 661, 1)}, 661);
  const MadeUpRecording b({Replica("2", 100, 661, 2)}, 661);
  AddNode("a", &a);
  AddNode("b", &b);
  remote::Cluster cluster = Connect({.namespace_name = "shop"});
  const history::HistoryQuery hours{{kMidnight, kMidnight + 5h}, {}, ByWorkload()};
  EXPECT_EQ(RowNamed(SumOfSteps(cluster, hours, 1h), "web").Peak(kCpu), 2.1);
  a.DropSeconds();
  const Row web = RowNamed(SumOfSteps(cluster, hours, 1h), "web");
  EXPECT_EQ(web.Peak(kCpu), std::nullopt);
  EXPECT_TRUE(web.stats->cpu.counts.empty());
}

TEST_F(JoinedFigures, APeakStaysInAStepThatAnotherWorkloadsSummaryHasMadeLonger) {
  const MadeUpRecording a({Replica("1", 0, 661, 1)}, 661);
  const MadeUpRecording b({Replica("2", 100, 661, 2)}, 661);
  const MadeUpRecording c({{"shop", "cart"}}, 661);
  c.DropSeconds();
  AddNode("a", &a);
  AddNode("b", &b);
  AddNode("c", &c);
  remote::Cluster cluster = Connect({.namespace_name = "shop"});
  for (const Duration step : {1s, 10s, 60s}) {
    const Moment whole = SumOfSteps(cluster, {kTenMinutes, {}, ByWorkload()}, step);
    EXPECT_EQ(RowNamed(whole, "web").Peak(kCpu), 2.1) << step / 1s;
    // The namespace has a pod whose seconds are gone.
    const Moment first =
        Steps(cluster, {kTenMinutes, {}, {.fold = table::Fold::kNamespace}}, step).at(0);
    EXPECT_EQ(first.end - first.time, 299s);
    EXPECT_EQ(RowNamed(first, "shop").Peak(kCpu), std::nullopt);
  }
}

TEST_F(JoinedFigures, ASummaryThatReachesBeyondTheRangeIsJoinedWithAllOfItsTime) {
  const MadeUpRecording a({{}}, 661);
  const MadeUpRecording b({{.suffix = "2"}}, 661);
  a.DropSeconds();
  AddNode("a", &a);
  AddNode("b", &b);
  remote::Cluster cluster = Connect({.namespace_name = "shop"});
  const auto steps = Steps(cluster, {{kMidnight + 200s, kMidnight + 400s}, {}, ByWorkload()}, 10s);
  ASSERT_EQ(steps.size(), 2);
  for (const Moment& step : steps) {
    EXPECT_EQ(RowNamed(step, "web").figures[kWorkingSet], 200 * kMebibyte);
  }
  // A single second is not lost in another node's summary.
  const auto second = Steps(cluster, {{kMidnight + 200s, kMidnight + 200s}, {}, ByWorkload()}, 1s);
  EXPECT_THAT(Names(second.at(0), Entity::Kind::kPod), ElementsAre("web-2@b"));
  EXPECT_TRUE(RowNamed(second.at(0), "web").is_partial);
}

TEST_F(JoinedFigures, ASlowAnswerIsNotAskedForAgainAndTheStepBeforeTheRangeIsMarked) {
  const MadeUpRecording a({{}}, 661);
  const MadeUpRecording b({{.suffix = "2"}}, 661);
  a.DropSeconds();
  AddNode("a", &a);
  AddNode("b", &b);
  int attempts = 0;
  agents_.answerers["b"] = [&](const query::v1::Query& query) {
    ++attempts;
    clock_.Advance(25s);
    return query::AnswerFromRecording(query, b.folder, nullptr);
  };
  remote::Cluster cluster = Connect({.namespace_name = "shop"});
  const auto steps =
      Steps(cluster, {{kMidnight + 200s, kTenMinutes.until}, {}, ByWorkload()}, 5min);
  EXPECT_EQ(attempts, 1);
  ASSERT_EQ(steps.size(), 2);
  EXPECT_TRUE(RowNamed(steps[0], "web").is_partial);
  EXPECT_FALSE(RowNamed(steps[1], "web").is_partial);
  EXPECT_EQ(RowNamed(steps[1], "web").figures[kWorkingSet], 200 * kMebibyte);
}

TEST_F(JoinedFigures, AWeekThatBeginsWithinASummaryIsAskedForOnce) {
  const MadeUpRecording a({{}}, 661);
  a.DropSeconds();
  AddNode("a", &a);
  int attempts = 0;
  agents_.answerers["a"] = [&](const query::v1::Query& query) {
    ++attempts;
    return query::AnswerFromRecording(query, a.folder, nullptr);
  };
  remote::Cluster cluster = Connect({.namespace_name = "shop"});
  const Moment first =
      Steps(cluster, {{kMidnight + 200s, kMidnight + 7 * 24h}, {}, ByWorkload()}, 5min).at(0);
  EXPECT_EQ(attempts, 1);
  EXPECT_EQ(RowNamed(first, "web").stats->seconds, 300);
  EXPECT_FALSE(RowNamed(first, "web").is_partial);
}

TEST_F(JoinedFigures, AStepThatBeginsBeforeTheRangeHasAllOfItsRowsAndGaps) {
  const MadeUpRecording a({{}}, 661);
  const MadeUpRecording b({{.suffix = "2"}}, 661, {}, {60, 90});
  a.DropSeconds();
  b.DropSeconds();
  AddNode("a", &a);
  AddNode("b", &b);
  remote::Cluster cluster = Connect({.namespace_name = "shop"});
  // The first range lacks b's summary before its gap, and the second the one after it.
  for (const TimeRange range :
       {TimeRange{kMidnight + 3min, kTenMinutes.until}, TimeRange{kMidnight, kMidnight + 30s}}) {
    const Moment step = Steps(cluster, {range, {}, ByWorkload()}, 5min).at(0);
    EXPECT_EQ(RowNamed(step, "web-2").stats->seconds, 270);
    EXPECT_TRUE(RowNamed(step, "web").is_partial);
  }
}

TEST_F(JoinedFigures, TheSummariesOfAWrongClockStayInSteps) {
  const MadeUpRecording a({{}}, 961);
  const MadeUpRecording b({{.suffix = "2"}}, 961);
  a.DropSeconds();
  b.DropSeconds();
  AddNode("a", &a);
  AddNode("b", &b);
  agents_.answerers["b"] = [&](query::v1::Query query) {
    query.set_clock_offset_seconds(-17);
    return query::AnswerFromRecording(query, b.folder, nullptr);
  };
  remote::Cluster cluster = Connect({.namespace_name = "shop"});
  for (const Duration step : std::vector<Duration>{1min, 5min}) {
    const std::vector<Moment> steps = Steps(cluster, {kStoryRange, {}, ByWorkload()}, step);
    ASSERT_EQ(steps.size(), 3);
    EXPECT_EQ(RowNamed(steps[1], "web").figures[kWorkingSet], 200 * kMebibyte);
  }
}

TEST_F(JoinedFigures, AStepOfWhichNothingIsKnownTellsOfItsGap) {
  const MadeUpRecording recording({{}}, 661, {}, {120, 150});
  AddNode("a", &recording);
  remote::Cluster cluster = Connect({});
  const std::vector<Moment> steps = Steps(cluster, {kTenMinutes}, 30s);
  ASSERT_EQ(steps.size(), 20);
  for (const Moment& step : steps) {
    const bool is_lost = step.time == kMidnight + 120s;
    EXPECT_EQ(step.gaps.size(), is_lost ? 1 : 0);
    EXPECT_EQ(step.seconds, is_lost ? 0 : 30);
    EXPECT_EQ(step.rows.empty(), is_lost);
  }
  EXPECT_TRUE(RowNamed(SumOfSteps(cluster, {kTenMinutes}, 30s), "web-1").is_partial);
}

TEST(GroupRows, AGapMarksJustTheRowsThatItTouches) {
  const auto marked = [](Gap gap) {
    gap.span = {kMidnight, kMidnight};
    Moment moment{.time = kMidnight, .end = kMidnight, .is_cluster = true, .gaps = {gap}};
    for (const MadeUpPod& pod : {MadeUpPod(), {.deployment = "db"}, {"bank", "vault"}}) {
      pod.AddRows(0, moment);
    }
    for (Row& row : moment.rows) {
      Entity on_node = *row.entity;
      on_node.node = "a";
      row.entity = MakeEntity(on_node);
    }
    std::set<std::string> names;
    for (const Row& row : history::WithGroups(moment).rows) {
      if (row.is_partial) names.insert(row.entity->name);
    }
    return names;
  };
  const Workload web{"Deployment", "web"};
  EXPECT_THAT(marked({.node = "b", .namespace_name = "shop", .workload = web, .pod = "web-2"}),
              ElementsAre("partial-total", "shop", "web"));
  EXPECT_THAT(marked({.node = "a", .namespace_name = "shop", .workload = web, .pod = "web-1"}),
              ElementsAre("app", "partial-total", "shop", "web", "web-1"));
  EXPECT_THAT(marked({.namespace_name = "bank"}), ElementsAre("bank", "partial-total", "vault"));
  EXPECT_THAT(marked({.node = "b"}),
              ElementsAre("bank", "db", "partial-total", "shop", "vault", "web"));
}

TEST(GroupRows, ASummaryKnowsItsHolesOrElseCoversNoSecondForSure) {
  history::Aggregator aggregator;
  for (const int second : {0, 1, 5})
    aggregator.Add({kMidnight + second * 1s, kMidnight + second * 1s});
  history::BlockBuilder builder;
  builder.Add(aggregator.Take());
  const history::stored::Block block = builder.Take();
  Moment summary = *history::BlockMoments::Open(block, {}).value()->Next();
  EXPECT_THAT(summary.Recorded().ranges(), ElementsAre(TimeRange{kMidnight, kMidnight + 1s},
                                                       TimeRange{kMidnight + 5s, kMidnight + 5s}));
  summary.holes = {};
  EXPECT_TRUE(summary.Recorded().empty());
}

}  // namespace
}  // namespace cristat::test::join_figures
