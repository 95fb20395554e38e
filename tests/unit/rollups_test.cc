#include <gmock/gmock.h>

#include <fstream>
#include <random>

#include "agent/history/disk/rollup_reader.h"
#include "agent/history/disk/write_queue.h"
#include "agent/history/wire/profile_messages.h"
#include "tests/unit/random_past.h"
#include "tests/unit/test_node.h"

namespace cristat::test::rollups {
namespace {

namespace fs = std::filesystem;
using history::ProfileQuery;

std::map<std::string, std::string> Texts(const Profiles& profiles) {
  std::map<std::string, std::string> texts;
  for (const auto& [key, profile] : profiles) {
    query::v1::Profile message;
    query::Encode(key, profile, message);
    texts[absl::StrCat(key.namespace_name, "/", key.workload, "/", key.namespace_uid)] =
        absl::StrCat("seconds ", profile.start_up.seconds, "+", profile.steady.seconds, " periods ",
                     profile.steady.periods, " kills ", profile.oom_kills, " pods ", profile.pods,
                     " gap ", ToUnixSeconds(profile.gap_end.value_or(kEpoch)), " all ",
                     std::hash<std::string>()(message.SerializeAsString()));
  }
  return texts;
}

struct Outcome {
  history::RecordedProfiles read;
  int pieces = 0;  // Of work: moments, files and rollups.
};

Outcome Read(const std::string& folder, const ProfileQuery& query, Duration offset = 0s) {
  Outcome outcome;
  history::Reader reader(
      history::Folder::Open(folder).value(),
      {.pause = [&] { return ++outcome.pieces, absl::OkStatus(); }, .clock_offset = offset});
  outcome.read = ReadProfilesByRollups(reader, reader.FindExtent().value(), query).value();
  return outcome;
}

std::vector<fs::path> RollupFiles(const std::string& folder) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename().string().starts_with("rollups-")) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

ProfileQuery Everything() { return {{kMidnight, kMidnight + 72h}, {}, history::kDefaultStartUp}; }

TEST(Rollups, GiveTheSameProfilesAsTheSummaries) {
  int kills = 0;
  int gaps = 0;
  int pods = 0;
  for (const uint32_t seed : {1, 2}) {
    const RandomPast slow(seed, 50h);
    RandomPast fast(seed, 50h);
    fast.RollUp();
    std::mt19937 random(seed);
    for (int i = 0; i < 12; ++i) {
      ProfileQuery query = Everything();
      if (i > 0) query.range.since += random() % 100'000 * 1s;
      if (i % 3 == 1) query.range.until = query.range.since + 1h + random() % 100'000 * 1s;
      if (i % 3 == 2) query.range.until = Floor(query.range.since + 20h, 1h) - 1s;
      if (i % 4 == 2) query.pods.namespace_name = "shop";
      if (i % 4 == 3) query.pods.workload = {"Deployment", "web"};
      if (i % 4 == 2 && i > 2) query.tenant = {"new", RandomPast::kNewShop};
      if (i == 6) query.range.since = kMidnight;
      const Duration offset = i % 5 == 4 ? -77s : 0s;
      SCOPED_TRACE(absl::StrCat("seed ", seed, ", query ", i));
      const Outcome expected = Read(slow.folder(), query, offset);
      const Outcome actual = Read(fast.folder(), query, offset);
      EXPECT_EQ(Texts(actual.read.profiles), Texts(expected.read.profiles));
      EXPECT_EQ(actual.read.recorded, expected.read.recorded);
      if (i == 0) {
        EXPECT_LT(actual.pieces, expected.pieces / 4);
      }
      for (const auto& [key, profile] : expected.read.profiles) {
        kills += profile.oom_kills > 0 ? 1 : 0;
        gaps += profile.gap_end ? 1 : 0;
        pods += profile.pods > 0 ? 1 : 0;
      }
    }
  }
  EXPECT_GT(std::min({kills, gaps, pods}), 10);
}

TEST(Rollups, SaveAsMuchWhereEverySummaryHasAHole) {
  const RandomPast slow(3, 50h, /*hole_odds=*/1);
  RandomPast fast(3, 50h, /*hole_odds=*/1);
  fast.RollUp();
  const Outcome expected = Read(slow.folder(), Everything());
  const Outcome actual = Read(fast.folder(), Everything());
  EXPECT_EQ(Texts(actual.read.profiles), Texts(expected.read.profiles));
  EXPECT_EQ(actual.read.recorded, expected.read.recorded);
  EXPECT_LT(actual.pieces, expected.pieces / 4);
}

TEST(Rollups, HideAnEarlierNamespaceAndCountEachPodOnce) {
  RandomPast past(8, 9h);
  past.RollUp();
  ProfileQuery query = Everything();
  query.range.until = kMidnight + 8h - 1s;
  query.pods.namespace_name = "shop";
  query.tenant = {"new", RandomPast::kNewShop};
  std::set<std::string> uids;
  uint64_t pods = 0;
  for (const auto& [key, profile] : Read(past.folder(), query).read.profiles) {
    uids.insert(key.namespace_uid);
    pods += profile.pods;
    EXPECT_GE(profile.Range().since, RandomPast::kNewShop);
  }
  EXPECT_THAT(uids, testing::ElementsAre("", "new"));
  EXPECT_THAT(pods, testing::AllOf(testing::Ge(1), testing::Le(3)));
}

TEST(Rollups, AKillCountsOnceIfTheUidComesBetweenItsCountAndItsEvent) {
  const MadeUpPod pod{.shape = [](int64_t age, Figures& figures) {
    figures.Set(Figure::kOomKills, age >= 20 ? 1 : 0);
  }};
  Event kill = pod.OomKill(21, 1);
  kill.namespace_uid = "new";
  const MadeUpRecording recording({pod}, 30, {kill});
  history::Reader reader = recording.Open();
  const Profiles profiles = history::ReadProfiles(reader, {{kMidnight}}).value();
  ASSERT_EQ(profiles.size(), 1);
  EXPECT_EQ(profiles.begin()->second.oom_kills, 1);
}

TEST(Rollups, AreLeftAsideForWhatTheyCannotTell) {
  const RandomPast slow(4, 5h);
  RandomPast fast(4, 5h);
  fast.RollUp();
  std::vector queries(4, Everything());
  queries[0].start_up = 20min;
  queries[1].pods.pod = "web-0";
  queries[2].pods.selector = LabelSelector::Parse("app=db").value();
  queries[3].pods.workload = {"Pod", "web-1"};
  for (const ProfileQuery& query : queries) {
    const Profiles expected = Read(slow.folder(), query).read.profiles;
    EXPECT_FALSE(expected.empty());
    EXPECT_EQ(Texts(Read(fast.folder(), query).read.profiles), Texts(expected));
  }
}

TEST(Rollups, AreMadeAgainWhenMissingOrDamaged) {
  RandomPast past(5, 50h);
  const auto expected = Texts(Read(past.folder(), Everything()).read.profiles);
  past.RollUp();
  const int pieces = Read(past.folder(), Everything()).pieces;
  const std::vector<fs::path> files = RollupFiles(past.folder());
  ASSERT_EQ(files.size(), 3);
  std::fstream(files[0]).seekp(-20, std::ios::end) << "damage";
  fs::remove(files[1]);
  fs::resize_file(files[2], fs::file_size(files[2]) - 9);
  EXPECT_EQ(Texts(Read(past.folder(), Everything()).read.profiles), expected);
  EXPECT_GT(Read(past.folder(), Everything()).pieces, pieces);
  past.RollUp();
  EXPECT_EQ(Texts(Read(past.folder(), Everything()).read.profiles), expected);
  EXPECT_EQ(Read(past.folder(), Everything()).pieces, pieces);
}

TEST(Rollups, DoNotOutliveTheirSummaries) {
  RandomPast past(6, 50h);
  past.RollUp();
  fs::remove(past.folder() + "/" +
             history::Folder::Open(past.folder())->List()->segments[0].Name());
  const auto actual = Texts(Read(past.folder(), Everything()).read.profiles);
  for (const fs::path& file : RollupFiles(past.folder())) fs::remove(file);
  EXPECT_EQ(actual, Texts(Read(past.folder(), Everything()).read.profiles));
}

// Records one pod in one block a minute, less the seconds for which `is_missed` is true.
void Record(history::Writer& writer, int64_t seconds, absl::FunctionRef<bool(int64_t)> is_missed) {
  history::BlockBuilder builder;
  for (int64_t second = 0; second < seconds; ++second) {
    Moment moment{kMidnight + second * 1s, kMidnight + second * 1s};
    MadeUpPod().AddRows(second, moment);
    if (!is_missed(second)) builder.Add(moment);
    if (builder.moments() == 0 || (second % 60 != 59 && !is_missed(second))) continue;
    ASSERT_TRUE(writer.Append(history::Pack(builder.Take())).ok());
    ASSERT_TRUE(writer.UpdateRollups().ok());
  }
}

std::unique_ptr<history::Writer> OpenWriter(const std::string& folder,
                                            uint64_t max_bytes = 1 << 30) {
  return history::Writer::Open(
             folder, std::make_shared<history::SpaceBudget>(history::SizeLimits{max_bytes, 0}))
      .value();
}

TEST(Rollups, FollowTheSummariesWithinTheRecordingsSize) {
  const MadeUpRecording recording({}, 0);
  constexpr uint64_t kMaxBytes = 168 << 10;
  Record(*OpenWriter(recording.folder, kMaxBytes), 2 * 3600 + 240, [](int64_t) { return false; });
  uint64_t bytes = 0;
  for (const auto& entry : fs::directory_iterator(recording.folder)) bytes += entry.file_size();
  EXPECT_LT(bytes, kMaxBytes);
  history::Reader reader = recording.Open();
  std::vector<TimeRange> rolled_up;
  const auto take = [&](history::Rollup&, const Spans& spans) {
    return rolled_up.push_back(spans.ranges().front()), true;
  };
  ASSERT_TRUE(VisitRollups(reader, {}, {[](TimeRange) { return absl::OkStatus(); }, take}).ok());
  EXPECT_THAT(rolled_up, testing::ElementsAre(TimeRange{kMidnight, kMidnight + 1h - 1s},
                                              TimeRange{kMidnight + 1h, kMidnight + 2h - 1s}));
}

TEST(Rollups, AreMadeInTheBackgroundForAnOlderRecording) {
  const RandomPast past(9, 2h);
  history::WriteQueue queue(past.folder(), {.free_share = 0}, [](const auto&) {});
  for (WallTime time = kMidnight + 9h; RollupFiles(past.folder()).empty(); time += 1s) {
    history::BlockBuilder builder;
    builder.Add(Moment{time, time});
    builder.Add(Event{.time = time, .kind = EventKind::kPressure});
    queue.Push(history::Pack(builder.Take()));
    ASSERT_TRUE(Eventually([&] { return queue.news().warned_at == time; }));
    ASSERT_LT(time, kMidnight + 10h);
  }
}

TEST(Summaries, EndAtAHole) {
  const MadeUpRecording recording({}, 0);
  Record(*OpenWriter(recording.folder), 660,
         [](int64_t second) { return second >= 70 && second < 75; });
  Spans expected({kMidnight, kMidnight + 599s});
  expected.Remove({kMidnight + 70s, kMidnight + 74s});
  EXPECT_EQ(recording.Open().FindRecorded({kMidnight, kMidnight + 599s})->figures, expected);
  recording.DropSeconds();
  EXPECT_EQ(recording.Open().FindRecorded({})->figures, expected);
}

TEST(Summaries, AreFewEvenIfHolesAreMany) {
  const MadeUpRecording recording({}, 0);
  Record(*OpenWriter(recording.folder), 360, [](int64_t second) { return second % 5 == 2; });
  recording.DropSeconds();
  int summaries = 0;
  uint32_t seconds = 0;
  const auto count = [&](const Moment& moment) {
    return ++summaries, seconds += moment.seconds, true;
  };
  ASSERT_TRUE(recording.Open().ReadMoments({kMidnight, kMidnight + 299s}, true, count).ok());
  EXPECT_EQ(summaries, 13);
  EXPECT_EQ(seconds, 240);
}

}  // namespace
}  // namespace cristat::test::rollups
