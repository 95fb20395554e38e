// Moments go into a folder and come out again, whatever happens to the files and the clock.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>
#include <sstream>

#include "agent/commands/history/history.h"
#include "agent/history/aggregator.h"
#include "agent/history/blocks/block_builder.h"
#include "agent/history/blocks/block_moments.h"
#include "agent/history/disk/reader.h"
#include "agent/history/disk/writer.h"
#include "tests/unit/test_node.h"

namespace cristat::test {
namespace {

namespace fs = std::filesystem;
using enum Figure;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Seconds = std::vector<int64_t>;

constexpr int64_t kFirstSecond = 1'767'582'000;  // It is a whole hour.

std::shared_ptr<const Entity> PodNamed(const std::string& name, int64_t born = -1) {
  return MakeEntity(
      {Entity::Kind::kPod, "shop", name, name, "id", FromUnixSeconds(kFirstSecond + born)});
}

Moment At(int64_t second, std::vector<Row> rows) {
  const WallTime time = FromUnixSeconds(kFirstSecond + second);
  return {.time = time, .end = time, .rows = std::move(rows)};
}

Row With(std::shared_ptr<const Entity> entity,
         std::initializer_list<std::pair<Figure, double>> values) {
  Row row{std::move(entity)};
  for (const auto& [figure, value] : values) row.figures.Set(figure, value);
  return row;
}

Seconds Span(int64_t first, int64_t end) {
  Seconds seconds(end - first);
  std::iota(seconds.begin(), seconds.end(), first);
  return seconds;
}

Seconds operator+(Seconds first, const Seconds& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

TEST(Block, RandomMomentsComeBackAsTheyWere) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 20; ++round) {
    std::vector<Row> rows = {{PodNamed("a")}, {PodNamed("b\xff")}, {PodNamed("c")}};
    std::vector<Moment> moments;
    history::BlockBuilder builder;
    for (int64_t second = 0; second < 60; second += 1 + static_cast<int64_t>(random() % 20 / 17)) {
      Moment& moment = moments.emplace_back(At(second, {}));
      for (Row& row : rows) {
        for (const FigureInfo& info : kFigures) {
          if (random() % 4 != 0) continue;
          const double value =
              TimesUnit(static_cast<double>(random() >> (24 + random() % 40)), info.unit);
          row.figures.Set(info.figure, random() % 5 == 0 ? Value() : value);
        }
        if (random() % 6 != 0) moment.rows.push_back(row);
      }
      builder.Add(moment);
    }
    auto expected = moments.begin();
    ASSERT_TRUE(history::VisitMoments(builder.Take(), {}, [&](const Moment& moment) {
                  EXPECT_EQ(moment.time, expected->time);
                  EXPECT_EQ(moment.rows.size(), expected->rows.size());
                  for (const Row& row : moment.rows) {
                    const auto same =
                        std::ranges::find(expected->rows, row.entity->key,
                                          [](const Row& other) { return other.entity->key; });
                    for (const FigureInfo& info : kFigures) {
                      EXPECT_EQ(row.figures[info.figure], same->figures[info.figure]) << info.name;
                    }
                  }
                  return ++expected != moments.end();
                }).ok());
    EXPECT_EQ(expected, moments.end());
  }
}

TEST(Block, AnEntityThatIsMadeAnewStaysOne) {
  history::BlockBuilder builder;
  std::vector<Entity> versions(3, *PodNamed("a"));
  const auto wipe = [](Entity* entity) { std::ranges::fill(entity->key, '?'); };
  for (int second = 0; second < 3; ++second) {
    versions[second].qos_class = second == 0 ? "" : "Burstable";
    builder.Add(At(second, {{std::shared_ptr<const Entity>(&versions[second], wipe)}}));
  }
  const history::stored::Block block = builder.Take();
  ASSERT_EQ(block.entities_size(), 1);
  EXPECT_EQ(block.entities(0).qos_class(), "Burstable");
}

TEST(Block, APodDoesNotSeemToRequestNothingBeforeItsSpecCame) {
  Entity described = *PodNamed("a");
  described.qos_class = "Burstable";
  const auto with_spec = [&](double bytes) {
    return With(MakeEntity(described), {{kMemoryRequest, bytes}});
  };
  // The agent is restarted after the third second.
  const Row bare{PodNamed("a")};
  history::BlockBuilder builder;
  int64_t second = 0;
  for (const Row& row : {bare, with_spec(1), with_spec(2), bare, bare, with_spec(3)}) {
    builder.Add(At(second++, {row}));
  }
  std::vector<Value> requests;
  ASSERT_TRUE(history::VisitMoments(builder.Take(), {}, [&](const Moment& moment) {
                requests.push_back(moment.rows.at(0).figures[kMemoryRequest]);
                return true;
              }).ok());
  EXPECT_THAT(requests, ElementsAre(1, 1, 2, 3, 3, 3));
}

TEST(Block, AFigureOfALaterVersionIsPassedOver) {
  history::BlockBuilder builder;
  builder.Add(At(0, {With(PodNamed("a"), {{kCpu, 1}, {kRss, 4096}})}));
  history::stored::Block block = builder.Take();
  block.mutable_columns(1)->set_figure("fanSpeed");
  Figures figures;
  ASSERT_TRUE(history::VisitMoments(block, {}, [&](const Moment& moment) {
                figures = moment.rows.at(0).figures;
                return true;
              }).ok());
  EXPECT_EQ(figures[kCpu], std::nullopt);
  EXPECT_EQ(figures[kRss], 4096);
}

TEST(Aggregator, BurstsOfThrottlingCountByTheirPeriods) {
  history::Aggregator aggregator;
  double periods = 100;
  double throttled = 50;
  for (int second = 0; second <= 20; ++second) {
    const bool bursts = second % 10 == 5;
    aggregator.Add(
        At(second, {With(PodNamed("a"), {{kThrottled, bursts ? 0.8 : 0},
                                         {kPeriods, periods += bursts ? 10 : 0},
                                         {kThrottledPeriods, throttled += bursts ? 8 : 0}})}));
  }
  EXPECT_EQ(aggregator.Take().rows.at(0).figures[kThrottled], 0.8);
}

TEST(Aggregator, APodWithoutAQuotaIsAsThrottledAsItsWorstContainer) {
  const auto app = MakeEntity({Entity::Kind::kContainer, "shop", "a", "app"});
  history::Aggregator aggregator;
  // One period of one is throttled, and then none of nine.
  for (const auto& [second, ratio, periods] : {std::tuple(0, 0, 0), {1, 1, 1}, {2, 0, 10}}) {
    aggregator.Add(At(second, {With(PodNamed("a"), {{kThrottled, ratio}}),
                               With(app, {{kThrottled, ratio},
                                          {kPeriods, periods},
                                          {kThrottledPeriods, std::min(periods, 1)}})}));
  }
  for (const Row& row : aggregator.Take().rows) EXPECT_EQ(row.figures[kThrottled], 0.1);
}

TEST(Aggregator, ACgroupInsideAnotherOfItsWorkloadIsNotCountedTwice) {
  history::Aggregator aggregator;
  for (const int second : {0, 1}) {
    Moment moment = At(second, {});
    moment.is_standalone = true;
    for (const char* path : {"/db.service", "/db.service/worker", "/db.service2"}) {
      const Entity cgroup{
          .kind = Entity::Kind::kPod, .pod = path, .name = path, .workload = {"Unit", "db"}};
      moment.rows.push_back(With(MakeEntity(cgroup), {{kCpu, 1}, {kRead, second * 512}}));
    }
    history::AddGroups(Entity::Kind::kWorkload, moment);
    aggregator.Add(moment);
  }
  const Row workload = aggregator.Take().rows.at(0);
  ASSERT_EQ(workload.entity->kind, Entity::Kind::kWorkload);
  EXPECT_EQ(workload.figures[kCpu], 2);
  EXPECT_EQ(workload.stats->increases[kRead], 1024);
}

TEST(Aggregator, NoRiseOfACounterIsLostToAStepOrARestart) {
  history::Aggregator aggregator;
  aggregator.Add(At(0, {With(PodNamed("a"), {{kWritten, 1000}})}));
  EXPECT_EQ(aggregator.Take().rows.at(0).stats->increases[kWritten], 0);
  aggregator.Add(At(1, {With(PodNamed("a"), {{kWritten, 1500}, {kOomKills, 3}})}));
  aggregator.Add(At(2, {With(PodNamed("a", /*born=*/2), {{kWritten, 30}, {kOomKills, 3}})}));
  const Figures increases = aggregator.Take().rows.at(0).stats->increases;
  EXPECT_EQ(increases[kWritten], 530);
  EXPECT_EQ(increases[kOomKills], 0);

  // After the clock was set back, an old pod seems to be younger than the range.
  aggregator.Add(At(3, {With(PodNamed("b", /*born=*/3600), {{kWritten, 1000}})}));
  EXPECT_EQ(aggregator.Take().rows.at(0).stats->increases[kWritten], 0);
}

TEST(Aggregator, AKillCountsOnceWhereverTheRangeBegins) {
  history::Aggregator aggregator;
  aggregator.Add(At(0, {With(PodNamed("a"), {{kOomKills, 5}, {kNewOomKills, 1}})}));
  aggregator.Add(At(1, {With(PodNamed("a"), {{kOomKills, 6}, {kNewOomKills, 0}})}));
  const Moment first = aggregator.Take();
  aggregator.Add(At(2, {With(PodNamed("a"), {{kOomKills, 6}, {kNewOomKills, 1}})}));
  history::Aggregator whole;
  whole.Add(first);
  whole.Add(aggregator.Take());
  EXPECT_EQ(whole.Take().rows.at(0).stats->increases[kOomKills], 2);
}

class Recorded : public testing::Test {
 protected:
  void Open(history::SizeLimits limits = {.free_share = 0}) {
    writer_.reset();
    writer_ =
        history::Writer::Open(folder_, std::make_shared<history::SpaceBudget>(limits)).value();
  }

  // Writes blocks of four seconds. CPU use is 10m, but for a spike, and each block has an event.
  void Record(int64_t first, int64_t end, int more_pods = 0) {
    if (!writer_) Open();
    for (int64_t second = first; second < end;) {
      history::BlockBuilder builder;
      builder.Add(Event{.time = FromUnixSeconds(kFirstSecond + second), .kind = EventKind::kExit});
      do {
        Moment moment =
            At(second, {With(PodNamed("web"), {{kCpu, second == 77 ? 3 : 0.01},
                                               {kWritten, 512.0 * static_cast<double>(second)}})});
        for (int i = 0; i < more_pods; ++i) {
          moment.rows.push_back(
              With(PodNamed(std::to_string(i)), {{kSent, static_cast<double>(random_())}}));
        }
        builder.Add(moment);
        ++second;
      } while (second % 4 != 0 && second < end);
      ASSERT_EQ(writer_->Append(history::Pack(builder.Take())), absl::OkStatus());
    }
  }

  history::Reader Reader() const { return history::Reader(history::Folder::Open(folder_).value()); }

  std::vector<Moment> Moments(TimeRange range = {}, bool prefers_summaries = false) const {
    std::vector<Moment> moments;
    EXPECT_EQ(Reader().ReadMoments(range, prefers_summaries,
                                   [&](const Moment& moment) {
                                     moments.push_back(moment);
                                     return true;
                                   }),
              absl::OkStatus());
    return moments;
  }

  Seconds Times(TimeRange range = {}) const {
    Seconds times;
    for (const Moment& moment : Moments(range))
      times.push_back(ToUnixSeconds(moment.time) - kFirstSecond);
    return times;
  }

  Seconds EventTimes(uint64_t& after) const {
    Seconds times;
    after = Reader()
                .ReadEvents({}, after,
                            [&](const Event& event) {
                              times.push_back(ToUnixSeconds(event.time) - kFirstSecond);
                            })
                .value();
    return times;
  }

  std::vector<fs::path> Files(const std::string& prefix) const {
    std::vector<fs::path> files;
    for (const auto& entry : fs::directory_iterator(folder_)) {
      if (entry.path().filename().string().starts_with(prefix)) files.push_back(entry.path());
    }
    std::ranges::sort(files);
    return files;
  }

  static void Flip(const fs::path& path, uint64_t offset) {
    std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
    const int byte = file.seekg(static_cast<std::streamoff>(offset)).get();
    file.seekp(static_cast<std::streamoff>(offset)).put(static_cast<char>(~byte));
  }

  const Tree tree_;
  const std::string folder_ = tree_.Path("recording");
  std::unique_ptr<history::Writer> writer_;
  std::mt19937 random_{1};
};

TEST_F(Recorded, EverySecondComesBackOnceAndAGapStaysAGap) {
  Record(0, 130);
  Open();
  Record(150, 400);
  EXPECT_EQ(Times(), Span(0, 130) + Span(150, 400));
  EXPECT_EQ(Times({FromUnixSeconds(kFirstSecond + 128), FromUnixSeconds(kFirstSecond + 150)}),
            Seconds({128, 129, 150}));
  const Extent extent = Reader().FindExtent().value();
  EXPECT_EQ(extent.all.since, FromUnixSeconds(kFirstSecond));
  EXPECT_EQ(extent.all.until, FromUnixSeconds(kFirstSecond + 399));
}

TEST_F(Recorded, AStepOfTheClockLosesAndReordersNothing) {
  constexpr int64_t kYear = 365 * 86'400;
  Record(7200, 7330);
  Record(7290, 7310);
  Record(0, 70);
  Record(kYear, kYear + 70);
  Record(70, 80);
  EXPECT_EQ(Times(), Span(7200, 7330) + Span(7290, 7310) + Span(0, 70) + Span(kYear, kYear + 70) +
                         Span(70, 80));
  EXPECT_EQ(Reader().FindExtent()->newest, FromUnixSeconds(kFirstSecond + 79));
}

TEST_F(Recorded, ADamagedByteCostsOnlyItsBlockAndIsReported) {
  Record(0, 190);
  const fs::path file = Files("seconds").at(0);
  const auto blocks = history::Folder::Open(folder_)->OpenFile(file.filename())->blocks;
  for (uint64_t offset = blocks.at(1).offset; offset < blocks.at(2).offset; offset += 13) {
    Flip(file, offset);
    testing::internal::CaptureStderr();
    const Seconds times = Times();
    ASSERT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("damaged")) << offset;
    ASSERT_EQ(times, Span(0, 60) + Span(120, 190)) << offset;
    Flip(file, offset);
  }
}

TEST_F(Recorded, ATornJournalLosesOnlyItsLastBlock) {
  Record(0, 80);
  const fs::path journal = Files("journal").at(0);
  fs::resize_file(journal, fs::file_size(journal) - 5);
  Open();
  Record(90, 130);
  EXPECT_EQ(Times(), Span(0, 76) + Span(90, 130));
}

TEST_F(Recorded, AJournalThatWasMergedButNotRemovedCountsOnce) {
  Record(0, 60);
  fs::copy_file(Files("journal").at(0), tree_.Path("copy"));
  Record(60, 64);
  fs::rename(tree_.Path("copy"), Files("journal").at(0));
  EXPECT_EQ(Times(), Span(0, 60));
  Open();
  Record(70, 130);
  EXPECT_EQ(Times(), Span(0, 60) + Span(70, 130));
}

TEST_F(Recorded, AMergeThatWasCutShortIsDoneAgain) {
  for (const bool is_torn : {true, false}) {
    fs::remove_all(folder_);
    Open();
    Record(0, 60);
    fs::copy_file(Files("journal").at(0), tree_.Path("copy"));
    Record(60, 64);
    fs::rename(tree_.Path("copy"), Files("journal").at(0));
    const fs::path merged = Files("seconds").at(0);
    is_torn ? fs::resize_file(merged, fs::file_size(merged) - 5) : Flip(merged, 100);
    Open();
    Record(70, 74);
    EXPECT_EQ(Times(), Span(0, 60) + Span(70, 74)) << is_torn;
  }
}

TEST_F(Recorded, ASummaryKeepsWhatItsSecondsSaidAcrossARestart) {
  Record(0, 100);
  Open();
  Record(100, 310);
  for (const fs::path& file : Files("seconds")) fs::remove(file);
  const Moment summary = Moments().at(0);
  EXPECT_EQ(summary.seconds, 300);
  const Row& row = summary.rows.at(0);
  EXPECT_EQ(row.figures[kCpu], 0.02);
  EXPECT_EQ(row.figures[kCpuPeak], 3);
  EXPECT_EQ(row.stats->peak_offsets[kCpu], 77);
  EXPECT_EQ(row.stats->increases[kWritten], 299 * 512);
  EXPECT_NEAR(*row.stats->cpu.Quantile(0.99), 100, 2.5);
  EXPECT_NEAR(*row.stats->cpu.Quantile(1), 30'000, 750);
  uint64_t after = 0;
  EXPECT_EQ(EventTimes(after).size(), 78);
}

TEST_F(Recorded, SummariesAndSecondsGiveTheSameHistory) {
  Record(0, 910);
  const auto history = [&](bool prefers_summaries) {
    history::Aggregator aggregator;
    for (const Moment& moment : Moments({FromUnixSeconds(kFirstSecond + 50)}, prefers_summaries))
      aggregator.Add(moment);
    const Row row = aggregator.Take().rows.at(0);
    return std::tuple(row.stats->seconds, row.figures[kCpu], row.Peak(kCpu),
                      row.stats->increases[kWritten], row.stats->cpu.counts);
  };
  EXPECT_EQ(Moments({FromUnixSeconds(kFirstSecond + 50)}, /*prefers_summaries=*/true).size(),
            250 + 2 + 10);
  EXPECT_EQ(history(true), history(false));
}

TEST_F(Recorded, AFollowerGetsEachEventOnce) {
  uint64_t after = 0;
  Record(0, 8);
  EXPECT_THAT(EventTimes(after), ElementsAre(0, 4));
  EXPECT_THAT(EventTimes(after), ElementsAre());
  Record(8, 12);
  Record(56, 64);
  EXPECT_THAT(EventTimes(after), ElementsAre(8, 56, 60));
  Record(296, 304);
  EXPECT_THAT(EventTimes(after), ElementsAre(296, 300));
}

TEST_F(Recorded, TheSizeIsAHardCapAndSummariesOutliveSeconds) {
  constexpr uint64_t kCap = 200 << 10;
  Open({kCap, 0});
  for (int64_t second = 0; second < 1800; second += 4) {
    Record(second, second + 4, /*more_pods=*/10);
    uint64_t size = 0;
    for (const fs::path& file : Files("")) size += fs::file_size(file);
    ASSERT_LE(size, kCap);
  }
  const Extent extent = Reader().FindExtent().value();
  EXPECT_EQ(extent.all.since, FromUnixSeconds(kFirstSecond));
  EXPECT_GT(extent.seconds_since, extent.all.since);
  uint32_t seconds = 0;
  for (const Moment& moment : Moments()) seconds += moment.seconds;
  EXPECT_EQ(seconds, 1800);
}

TEST_F(Recorded, EventsOutlastTheirSecondsAndSummaries) {
  Open({176 << 10, 0});
  for (int64_t second = 0; second < 3600; second += 300) {
    Record(second, second + 8, /*more_pods=*/300);
    if (second == 1800) Open({176 << 10, 0});
  }
  ASSERT_GT(Times().at(0), 600);
  uint64_t after = 0;
  const Seconds events = EventTimes(after);
  ASSERT_FALSE(events.empty());
  EXPECT_LT(events.front(), Times().at(0));
  const Extent extent = Reader().FindExtent().value();
  EXPECT_EQ(extent.all.since, FromUnixSeconds(kFirstSecond + events.front()));
  EXPECT_EQ(extent.figures_since, FromUnixSeconds(kFirstSecond + Times().at(0)));
  Seconds expected;
  for (int64_t second = events.front(); second < 3600; second += 300) {
    expected.insert(expected.end(), {second, second + 4});
  }
  EXPECT_EQ(events, expected);
}

TEST_F(Recorded, AShortDiskTakesSecondsFirstAndEventsLast) {
  Open({1 << 20, 0});
  Record(0, 610, /*more_pods=*/150);
  uint64_t after = 0;
  const Seconds events = EventTimes(after);
  const size_t summaries = Files("summaries").size();
  ASSERT_GT(Files("seconds").size(), 2);

  // The budget has seen a lasting shortage while the recording took `bytes`, and holds it to that.
  const auto hold_at = [&](uint64_t bytes) {
    writer_.reset();
    const auto budget =
        std::make_shared<history::SpaceBudget>(history::SizeLimits{.free_share = 1});
    for (const int minutes : {2, 1}) {
      budget->Allowed(bytes, {bytes * 100, 0}, MonoNow() - std::chrono::minutes(minutes));
    }
    writer_ = history::Writer::Open(folder_, budget).value();
    return budget;
  };
  auto budget = hold_at(256 << 10);
  Record(610, 611);
  std::vector<Event> removals = budget->TakeRemovals();
  ASSERT_EQ(removals.size(), 1);
  EXPECT_THAT(removals[0].message, HasSubstr("gave up its seconds up to 2026-01-05T03:"));
  EXPECT_EQ(Files("summaries").size(), summaries);

  budget = hold_at(144 << 10);
  Record(611, 612);
  EXPECT_THAT(Files("summaries"), testing::IsEmpty());
  EXPECT_EQ(EventTimes(after = 0), events + Seconds({610, 611}));
}

TEST(SpaceBudget, GivesWayOnlyIfThatHelpsAndTheNeedLasts) {
  constexpr uint64_t kGiB = 1024 * kMiB;
  const auto allowed = [](uint64_t capacity, uint64_t shortfall, int seconds) {
    history::SpaceBudget budget({512 * kMiB, 0.25});
    const history::SpaceBudget::Disk disk{capacity, capacity / 4 - shortfall};
    budget.Allowed(100 * kMiB, disk, MonoTime());
    budget.Allowed(100 * kMiB, {capacity, capacity / 2}, MonoTime() + std::chrono::minutes(5));
    budget.Allowed(100 * kMiB, disk, MonoTime() + std::chrono::minutes(10));
    return budget.Allowed(100 * kMiB, disk, MonoTime() + std::chrono::seconds(600 + seconds));
  };
  EXPECT_EQ(allowed(kGiB, 20 * kMiB, 59), 512 * kMiB);
  EXPECT_EQ(allowed(kGiB, 20 * kMiB, 60), 80 * kMiB);
  EXPECT_EQ(allowed(kGiB, 200 * kMiB, 60), 100 * kMiB) << "all of it would not be enough";
  EXPECT_EQ(allowed(100 * kGiB, 20 * kMiB, 60), 100 * kMiB) << "it is a thousandth of the disk";
}

TEST_F(Recorded, ASecondWriterIsRefused) {
  Record(0, 4);
  EXPECT_TRUE(absl::IsAlreadyExists(
      history::Writer::Open(folder_, std::make_shared<history::SpaceBudget>(history::SizeLimits()))
          .status()));
}

TEST_F(Recorded, NamesStayTextInCsv) {
  Open();
  history::BlockBuilder builder;
  builder.Add(At(0, {{PodNamed("=1+1")}, {PodNamed("a,\"b\"\n")}}));
  ASSERT_TRUE(writer_->Append(history::Pack(builder.Take())).ok());
  std::ostringstream csv;
  history::Reader reader = Reader();
  ASSERT_TRUE(
      history::PrintHistoryCsv(reader, {{kEpoch, FromUnixSeconds(kFirstSecond)}}, csv).ok());
  EXPECT_THAT(csv.str(), HasSubstr(",shop,'=1+1,'=1+1,"));
  EXPECT_THAT(csv.str(), HasSubstr(R"(,shop,"a,""b""\x0a",)"));
}

}  // namespace
}  // namespace cristat::test
