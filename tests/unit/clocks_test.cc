#include <random>

#include "agent/cluster/cluster_clock.h"
#include "agent/model/spans.h"
#include "tests/unit/made_up_past.h"

namespace cristat {
namespace {

using test::kMidnight;

TEST(Spans, AgreeWithASetOfSeconds) {
  std::mt19937 random(26);
  for (int round = 0; round < 200; ++round) {
    Spans spans;
    std::array<bool, 60> truth{};
    for (int change = 0; change < 12; ++change) {
      const int64_t first = std::uniform_int_distribution(0, 49)(random);
      const int64_t last = first + std::uniform_int_distribution(-1, 9)(random);
      const bool adds = random() % 3 != 0;
      const TimeRange range{kMidnight + first * 1s, kMidnight + last * 1s};
      adds ? spans.Add(range) : spans.Remove(range);
      for (int64_t second = first; second <= last; ++second) truth[second] = adds;
    }
    std::vector<TimeRange> expected;
    for (int64_t second = 0; second < std::ssize(truth); ++second) {
      if (!truth[second]) continue;
      if (second == 0 || !truth[second - 1]) expected.push_back({kMidnight + second * 1s});
      expected.back().until = kMidnight + second * 1s;
    }
    ASSERT_EQ(spans.ranges(), expected) << round;
  }
}

// Forty minutes of one pod, whose memory counts the true seconds, on a node whose clock is `ahead`.
class SkewedRecording {
 public:
  static constexpr int64_t kSeconds = 2400;

  explicit SkewedRecording(const std::function<Duration(int64_t second)>& ahead) : ahead_(ahead) {
    const auto writer =
        history::Writer::Open(files_.folder, std::make_shared<history::SpaceBudget>(
                                                 history::SizeLimits{.free_share = 0}))
            .value();
    const test::MadeUpPod pod{.first = ahead(0) / 1s, .shape = [](int64_t age, Figures& figures) {
                                figures.Set(Figure::kWorkingSet, static_cast<double>(age) * 4096);
                              }};
    history::BlockBuilder builder;
    for (int64_t second = 0; second < kSeconds; ++second) {
      const WallTime time = kMidnight + second * 1s + ahead(second);
      Moment moment{time, time};
      pod.AddRows(pod.first + second, moment);
      builder.Add(moment);
      if (second > 0 && ahead(second) != ahead(second - 1)) {
        builder.Add(Event{.time = time, .kind = EventKind::kClockStep});
      }
      if (second % 600 == 100) builder.Add(pod.OomKill((time - kMidnight) / 1s, 1e8));
      const bool goes_on =
          Floor(time + 1s, 1min) != time + 1s && ahead(second + 1) == ahead(second);
      if (goes_on && second + 1 < kSeconds) continue;
      EXPECT_TRUE(writer->Append(history::Pack(builder.Take())).ok());
    }
  }

  history::Reader Open() const {
    return history::Reader(history::Folder::Open(files_.folder).value(),
                           {.clock_offset = ahead_(kSeconds)});
  }

 private:
  std::function<Duration(int64_t)> ahead_;
  test::MadeUpRecording files_{{}, 0};
};

TEST(ClockCorrection, GivesEachSecondOnceAndAtItsTrueTime) {
  const auto between = [](int64_t first, int64_t end, Duration ahead) {
    return [=](int64_t second) { return second >= first && second < end ? ahead : Duration(); };
  };
  const std::map<std::string, std::function<Duration(int64_t)>> clocks = {
      {"right", between(0, 0, 0s)},
      {"fast", between(0, INT64_MAX, 1h)},
      {"slow", between(0, INT64_MAX, -3607s)},
      {"jumps ahead", between(930, INT64_MAX, 1h)},
      {"jumps back", between(930, INT64_MAX, -10min)},
      {"fast and then set right", between(0, 930, 1h)},
      {"slow for a while", between(630, 1530, -1h)},
      {"a little slow for a while", between(630, 1530, -40s)},
      {"jumps a little ahead", between(930, INT64_MAX, 30s)},
      {"fast for a while", between(630, 1530, 1h)}};
  for (const auto& [name, ahead] : clocks) {
    SCOPED_TRACE(name);
    const SkewedRecording recording(ahead);
    const TimeRange all{kMidnight, kMidnight + (SkewedRecording::kSeconds - 1) * 1s};
    EXPECT_EQ(recording.Open().FindExtent()->all, all);
    for (const TimeRange range : {all, TimeRange{kMidnight + 50s, kMidnight + 700s},
                                  TimeRange{kMidnight + 1800s, kMidnight + 2000s}}) {
      WallTime next = range.since;
      std::set<WallTime> creations;
      ASSERT_TRUE(recording.Open()
                      .ReadMoments(range, false,
                                   [&](const Moment& moment) {
                                     EXPECT_EQ(moment.time, next);
                                     EXPECT_EQ(moment.rows[0].figures[Figure::kWorkingSet],
                                               InSeconds(next - kMidnight) * 4096);
                                     creations.insert(moment.rows[0].entity->created_at);
                                     next += 1s;
                                     return !HasFailure();
                                   })
                      .ok());
      EXPECT_EQ(next, range.until + 1s);
      EXPECT_EQ(creations.size(), 1);
      EXPECT_EQ(recording.Open().FindRecorded(range)->figures, Spans(range));
    }
    std::vector<int64_t> kills;
    const auto add = [&](const Event& event) {
      if (event.kind == EventKind::kOomKill) kills.push_back((event.time - kMidnight) / 1s);
    };
    ASSERT_TRUE(recording.Open().ReadEvents(all, 0, add).ok());
    EXPECT_EQ(kills, (std::vector<int64_t>{100, 700, 1300, 1900}));
  }
}

TEST(ClockCorrection, TakesNoOutageForTheJumpOfAClockThatWasAlwaysAhead) {
  const test::MadeUpRecording recording({{}}, 600, {}, {200, 230});
  history::Reader reader(history::Folder::Open(recording.folder).value(), {.clock_offset = 30s});
  Spans expected({kMidnight - 30s, kMidnight + 569s});
  expected.Remove({kMidnight + 170s, kMidnight + 199s});
  EXPECT_EQ(reader.FindRecorded({})->figures, expected);
}

TEST(ClusterClock, OutvotesOneWrongClockWhereverItIs) {
  struct Case {
    const char* name;
    std::vector<Duration> nodes;
    Duration api_server;
    Duration own;
  };
  for (const auto& [name, nodes, api_server, own] :
       {Case{"a node", {1h, 0s}, 0s, 0s}, Case{"the only node", {-1h}, 0s, 0s},
        Case{"the replica's node", {1h, 0s}, 0s, 1h}, Case{"the API server", {0s}, 1h, 0s},
        Case{"the replica", {0s, 0s}, 0s, -1h}}) {
    SCOPED_TRACE(name);
    const Instant now = Instant::Now();
    std::vector<cluster::ClockBase> votes;
    votes.reserve(nodes.size());
    for (const Duration ahead : nodes) votes.push_back(cluster::BaseOf(now) + ahead);
    cluster::ClusterClock clock;
    clock.Vote(votes, cluster::BaseOf(now) + api_server, {now.wall + own, now.mono});
    EXPECT_LT(std::chrono::abs(clock.Now() - WallNow()), 1min);
    EXPECT_EQ(clock.FromApiServer(kMidnight + api_server), kMidnight);
    cluster::Node node;
    node.TakePush(std::make_shared<NodeUsage>(NodeUsage{now.wall + nodes[0]}), now.mono);
    EXPECT_EQ(clock.OffsetOf(node), nodes[0]);
    // A report that comes late says nothing about the clock.
    node.TakePush(std::make_shared<NodeUsage>(NodeUsage{now.wall + nodes[0] + 1s}), now.mono + 9s);
    EXPECT_EQ(clock.OffsetOf(node), nodes[0]);
  }
}

}  // namespace
}  // namespace cristat
