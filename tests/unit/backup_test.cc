#include <gmock/gmock.h>

#include <future>

#include "agent/cluster/ledger/tenancies.h"
#include "agent/history/advice/policy.h"
#include "agent/history/backup_fitting.h"
#include "agent/history/disk/rollup_reader.h"
#include "agent/history/disk/write_queue.h"
#include "agent/history/wire/packing.h"
#include "agent/history/wire/profile_messages.h"
#include "agent/node/query/responder.h"
#include "bench/made_up_backup.h"
#include "tests/unit/random_past.h"
#include "tests/unit/test_node.h"

namespace cristat::test::backups {
namespace {

using Part = Backup::Part;

Backup Unpacked(const std::string& packed) {
  Backup backup;
  Decode(query::Unpack(packed).value(), backup);
  return backup;
}

query::v1::Query QueryFor(int64_t first, int64_t last) {
  query::v1::Query query;
  query.set_topic(query::v1::Query::BACKUP);
  query.set_since(ToUnixSeconds(kMidnight) + first);
  query.set_until(ToUnixSeconds(kMidnight) + last);
  query.set_max_bytes(1 << 20);
  query.set_timeout_ms(60'000);
  return query;
}

Backup Ask(const std::string& folder, const query::v1::Query& query,
           query::Backups* backups = nullptr, std::function<absl::Status()> pause = nullptr) {
  return Unpacked(
      query::AnswerFromRecording(query, folder, std::move(pause), backups).value().data);
}

Profiles Summed(const Backup& backup) {
  Profiles sums;
  for (const auto& [key, profile] : backup.profiles) sums[key].Add(profile);
  return sums;
}

uint64_t SecondsOf(const Profile& profile) {
  return profile.start_up.seconds + profile.steady.seconds;
}

std::string Bytes(const Backup& backup) {
  query::v1::Answer message;
  Encode(backup, message);
  return message.SerializeAsString();
}

TEST(Backup, HasTheUseOfANodeThatLivedTwoMinutes) {
  const MadeUpPod pod;
  Event other = pod.OomKill(60, 0);
  other.kind = EventKind::kRemoved;
  other.is_warning = false;
  const MadeUpRecording recording({pod}, 125, {pod.OomKill(50, 200 * kMebibyte), other});
  const Backup backup = Ask(recording.folder, QueryFor(-86'400, 999));
  ASSERT_EQ(backup.events.size(), 1);
  ASSERT_EQ(backup.profiles.size(), 1);
  const Profile& profile = backup.profiles[0].second;
  EXPECT_EQ(SecondsOf(profile), 125);
  EXPECT_EQ(profile.oom_kills, 1);
  EXPECT_EQ(profile.killing_limit, 200 * kMebibyte);
  EXPECT_EQ(profile.pods, 0);
  for (const Spans& spans : {backup.event_spans, backup.profile_spans, backup.oom_kill_spans}) {
    EXPECT_EQ(spans, Spans({kMidnight, kMidnight + 124s}));
  }
}

TEST(Backup, ABaseAndItsTailHaveEachSecondOnce) {
  const MadeUpPod pod;
  const MadeUpRecording recording({pod}, 1500, {pod.OomKill(1000, 1), pod.OomKill(1001, 1)},
                                  {400, 430});
  query::v1::Query base = QueryFor(-86'400, 1000 - 7);
  query::v1::Query tail = QueryFor(1001 - 7, 9999);
  for (query::v1::Query* query : {&base, &tail}) query->set_clock_offset_seconds(7);
  Backup backup = Ask(recording.folder, base);
  EXPECT_EQ(backup.events.size(), 1);
  backup.Add(Ask(recording.folder, tail));
  EXPECT_EQ(backup.events.size(), 2);
  EXPECT_EQ(SecondsOf(Summed(backup).begin()->second), 1470);
  EXPECT_EQ(Summed(backup).begin()->second.oom_kills, 2);
  ASSERT_EQ(backup.profile_spans.ranges().size(), 2);
  EXPECT_EQ(backup.profile_spans.ranges()[1], (TimeRange{kMidnight + 423s, kMidnight + 1492s}));
  EXPECT_EQ(backup.event_spans, backup.profile_spans);
}

TEST(Backup, ATailThatBeginsInAGapTellsWhoWentInIt) {
  const MadeUpRecording recording({{}, {.deployment = "db", .end = 590}}, 800, {}, {560, 700});
  std::map<std::string, std::optional<WallTime>> gap_ends;
  for (const auto& [key, profile] : Ask(recording.folder, QueryFor(600, 999)).profiles) {
    gap_ends[key.workload] = profile.gap_end;
    EXPECT_EQ(SecondsOf(profile), key.workload == "web" ? 100 : 0);
  }
  EXPECT_EQ(gap_ends, (decltype(gap_ends){{"db", kMidnight + 700s}, {"web", std::nullopt}}));
}

TEST(Backup, TailsReadEachNewSecondOnceAndGoOnPastMidnight) {
  const MadeUpRecording recording({}, 0);
  const auto writer =
      history::Writer::Open(recording.folder, std::make_shared<history::SpaceBudget>(
                                                  history::SizeLimits{.free_share = 0}))
          .value();
  const MadeUpPod pod{.first = -999};
  query::Backups backups;
  for (int64_t minute = -5; minute < 5; ++minute) {
    history::BlockBuilder builder;
    for (int64_t second = minute * 60; second < minute * 60 + 60; ++second) {
      Moment moment{kMidnight + second * 1s, kMidnight + second * 1s};
      pod.AddRows(second, moment);
      builder.Add(moment);
    }
    builder.Add(pod.OomKill(minute * 60 + 59, 1));
    ASSERT_TRUE(writer->Append(history::Pack(builder.Take())).ok());
    int pieces = 0;
    for (const int64_t since : {-300, -270}) {
      const query::v1::Query query = QueryFor(since, 999);
      const Backup tail =
          Ask(recording.folder, query, &backups, [&] { return ++pieces, absl::OkStatus(); });
      EXPECT_EQ(Bytes(tail), Bytes(Ask(recording.folder, query))) << minute;
      ASSERT_EQ(tail.profiles.size(), minute < 0 ? 1 : 2);
      EXPECT_EQ(tail.profiles.back().second.oom_kills, (minute + 5) % 5 + 1);
    }
    EXPECT_LT(pieces, 120) << minute;
  }
}

TEST(Backup, ItsDaysAddUpToTheNodesProfiles) {
  RandomPast past(7, 60h);
  // Until the rollups are made, it has what it can read in good time.
  const Backup early = Ask(past.folder(), QueryFor(0, 999'999));
  EXPECT_GT(early.profile_spans.ranges().front().since, kMidnight + 12h);
  EXPECT_EQ(early.event_spans, early.profile_spans);
  EXPECT_LT(early.RecordedSpans(Part::kOomKills).ranges().front().since, kMidnight + 12h);
  past.RollUp();
  const Backup backup = Ask(past.folder(), QueryFor(0, 999'999));
  history::Reader reader(history::Folder::Open(past.folder()).value());
  const auto expected = ReadProfilesByRollups(reader, reader.FindExtent().value(),
                                              {{kMidnight}, {}, history::kDefaultStartUp})
                            .value();
  EXPECT_EQ(backup.profile_spans, expected.recorded);
  Profiles sums = Summed(backup);
  ASSERT_EQ(sums.size(), expected.profiles.size());
  for (const auto& [key, profile] : expected.profiles) {
    EXPECT_EQ(sums[key].steady.memory_peaks.counts, profile.steady.memory_peaks.counts);
    EXPECT_EQ(sums[key].steady.periods, profile.steady.periods);
    EXPECT_EQ(sums[key].gap_end, profile.gap_end);
    // A kill that has no event counts unless its own day has one that does.
    EXPECT_GE(sums[key].oom_kills, profile.oom_kills);
  }
  for (const auto& [key, profile] : backup.profiles) {
    EXPECT_EQ(Floor(profile.Range().since, 24h), Floor(profile.Range().until, 24h));
  }
  size_t events = 0;
  ASSERT_TRUE(reader.ReadEvents({}, 0, [&](const Event&) { ++events; }).ok());
  EXPECT_EQ(backup.events.size(), events);
}

TEST(Backup, HasThreadsOfItsOwn) {
  const MadeUpRecording recording({{}}, 10);
  std::promise<void> release;
  std::promise<bool> answered;
  query::Responder responder({.record_dir = recording.folder});
  const auto token = std::make_shared<int>();
  query::v1::Query users = QueryFor(-86'400, 99);
  users.set_topic(query::v1::Query::EVENTS);
  const std::shared_future<void> released = release.get_future();
  for (int i = 0; i < 2; ++i) {
    responder.Ask(users.SerializeAsString(), "", token, [=](const auto&) { released.wait(); });
  }
  responder.Ask(QueryFor(-86'400, 99).SerializeAsString(), "", token,
                [&](const auto& answer) { answered.set_value(answer.ok()); });
  EXPECT_TRUE(answered.get_future().get());
  release.set_value();
}

Backup MonthOf(int pods) {
  std::vector<ProfileKey> keys;
  keys.reserve(pods);
  for (int i = 0; i < pods; ++i) {
    keys.push_back({absl::StrCat("team-", i % 3), "Deployment", absl::StrCat("web-", i), "app"});
  }
  return bench::MadeUpBackup(keys, {kMidnight, kMidnight + 30 * 24h - 1s}, 1);
}

TEST(BackupFitting, ChangesNothingThatFits) {
  Backup backup = MonthOf(2);
  const std::string before = Bytes(backup);
  EXPECT_EQ(Bytes(Unpacked(FitBackup(backup, 1 << 20))), before);
}

TEST(BackupFitting, CoarsensBeforeItDropsAndLowersNoAdvice) {
  const Backup whole = MonthOf(6);
  Backup backup = whole;
  const size_t size = FitBackup(backup, 1 << 20).size();
  backup = Unpacked(FitBackup(backup, size / 3));
  EXPECT_THAT(backup.losses, testing::IsEmpty());
  EXPECT_EQ(backup.profile_spans, whole.profile_spans);
  EXPECT_EQ(backup.events.size(), whole.events.size());
  Profiles coarse = Summed(backup);
  for (const auto& [key, exact] : Summed(whole)) {
    EXPECT_EQ(SecondsOf(coarse[key]), SecondsOf(exact));
    const Value cpu = advice::AdviseCpu(exact, {}, {}).advised.request;
    EXPECT_GE(advice::AdviseCpu(coarse[key], {}, {}).advised.request, cpu);
    EXPECT_LE(advice::AdviseCpu(coarse[key], {}, {}).advised.request, *cpu * 1.09 + 0.005);
    EXPECT_EQ(advice::AdviseMemory(coarse[key], {}, {}).advised,
              advice::AdviseMemory(exact, {}, {}).advised);
  }
}

TEST(BackupFitting, StillTellsWhenPodsRanWhoseProfilesItDrops) {
  const TimeRange morning{kMidnight + 6h, kMidnight + 7h - 1s};
  for (const int namespaces : {1, 200}) {
    std::vector<ProfileKey> keys;
    keys.reserve(200);
    for (int i = 0; i < 200; ++i) {
      keys.push_back({absl::StrCat("ci-", i % namespaces), "Pod", absl::StrCat("run-", i), "app"});
    }
    Backup backup = bench::MadeUpBackup(keys, morning, 1);
    backup.Add(bench::MadeUpBackup({{"shop", "Deployment", "web", "app"}},
                                   {morning.until + 1s, morning.until + 1h}, 1));
    backup.events.clear();
    backup = Unpacked(FitBackup(backup, 2 << 10));
    ASSERT_EQ(backup.profiles.size(), 1);
    EXPECT_THAT(backup.losses, testing::IsEmpty());
    cluster::NodeEntry entry;
    AddTenancies(backup, backup.profile_spans, entry);
    // Past the limit, the time is put down to anyone.
    EXPECT_THAT(entry.tenancies, testing::Contains(cluster::Tenancy{
                                     namespaces == 1 ? "ci-0" : "", "", {}, Spans(morning)}));
  }
}

TEST(BackupFitting, ANoisyNamespaceLosesOnlyItsOwn) {
  Backup backup = MonthOf(3);
  const size_t quiet_events = backup.events.size();
  for (int64_t i = 0; i < 3000; ++i) {
    backup.events.push_back(MadeUpPod{"noisy", "loop", absl::StrCat(i * i)}.OomKill(i * 800, 1));
  }
  const Spans all = backup.event_spans;
  backup = Unpacked(FitBackup(backup, 24 << 10));
  EXPECT_EQ(std::ranges::count_if(
                backup.events, [](const Event& event) { return event.namespace_name != "noisy"; }),
            quiet_events);
  EXPECT_EQ(backup.events.back().time, kMidnight + 2999 * 800s);
  EXPECT_THAT(backup.losses,
              testing::ElementsAre(testing::Key(std::pair("noisy", Part::kEvents)),
                                   testing::Key(std::pair("noisy", Part::kOomKills))));
  EXPECT_NE(backup.oom_kill_spans, all);
  EXPECT_EQ(backup.RecordedSpans(Part::kOomKills), all);
  EXPECT_EQ(backup.profile_spans, all);
}

TEST(BackupFitting, DropsInOrderAndItsSpansStayTrue) {
  Backup whole = MonthOf(1);
  whole.events.clear();
  for (int64_t i = 0; i < 300; ++i) {
    Event event = MadeUpPod{"team-0", "web", absl::StrCat(i * i * i)}.OomKill(i * 8000, 1);
    if (i % 3 > 0) event.kind = EventKind::kExit;
    event.is_warning = i % 3 < 2;
    whole.events.push_back(event);
  }
  const auto count = [](const Backup& backup, int64_t kind, const Spans& spans) {
    return std::ranges::count_if(backup.events, [&](const Event& event) {
      return (event.time - kMidnight) / 8000s % 3 == kind &&
             !spans.Within({event.time, event.time}).empty();
    });
  };
  std::set<int> stages;
  for (size_t max_bytes = 12'000; max_bytes > 10; max_bytes = max_bytes * 4 / 5) {
    SCOPED_TRACE(max_bytes);
    Backup backup = whole;
    const std::string packed = FitBackup(backup, max_bytes);
    EXPECT_LE(packed.size(), max_bytes);
    backup = Unpacked(packed);
    const Spans& all = whole.event_spans;
    const bool has_all_profiles = backup.profile_spans == all;
    const int stage = count(backup, 2, all) > 0   ? 0
                      : count(backup, 1, all) > 0 ? 1
                      : !backup.profiles.empty()  ? 2
                                                  : 3;
    stages.insert(stage);
    EXPECT_TRUE(stage > 0 || count(backup, 1, all) == 100);
    EXPECT_TRUE(stage > 1 || has_all_profiles);
    EXPECT_TRUE(stage > 2 || count(backup, 0, all) == 100);
    for (const int64_t kind : {0, 1, 2}) {
      EXPECT_EQ(count(backup, kind, backup.event_spans), count(whole, kind, backup.event_spans));
    }
    EXPECT_EQ(count(backup, 0, backup.oom_kill_spans), count(whole, 0, backup.oom_kill_spans));
    Spans unbacked = backup.profile_spans;
    for (const auto& [key, profile] : backup.profiles) unbacked.Remove(profile.Range());
    EXPECT_TRUE(unbacked.empty());
  }
  EXPECT_EQ(stages.size(), 4);
}

TEST(BackupFitting, AKillThatAdviceCannotSeeIsMissing) {
  Backup whole = MonthOf(3);
  whole.events.clear();
  Profile& oldest = whole.profiles.front().second;
  oldest.oom_kills = 1;
  const TimeRange day = oldest.Range();
  std::set<bool> outcomes;
  for (size_t max_bytes = 12'000; max_bytes > 10; max_bytes = max_bytes * 4 / 5) {
    Backup backup = whole;
    backup = Unpacked(FitBackup(backup, max_bytes));
    const bool has_kill = std::ranges::any_of(
        backup.profiles, [](const auto& entry) { return entry.second.oom_kills > 0; });
    outcomes.insert(has_kill);
    EXPECT_TRUE(has_kill || backup.oom_kill_spans.Within(day).empty()) << max_bytes;
  }
  EXPECT_EQ(outcomes.size(), 2);
}

TEST(BackupFitting, ManyHolesAndNamespacesLeaveRoomForAKill) {
  Backup backup;
  for (int64_t i = 0; i < 2000; ++i) {
    backup.event_spans.Add({kMidnight + i * i * 1s + i * 3s, kMidnight + i * i * 1s + i * 3s});
    Event exit = MadeUpPod{absl::StrCat("team-", i * i)}.OomKill(i * i + i * 3, 1);
    if (i != 7) exit.kind = EventKind::kExit;
    backup.events.push_back(exit);
  }
  const std::string packed = FitBackup(backup, 1600);
  EXPECT_LE(packed.size(), 1600);
  EXPECT_EQ(
      std::ranges::count(Unpacked(packed).events, OpenEnum(EventKind::kOomKill), &Event::kind), 1);
}

TEST(RecordingNews, ChangeWithWhatABackupGains) {
  const MadeUpRecording recording({}, 0);
  std::optional<history::WriteQueue> queue;
  const auto start = [&] {
    queue.emplace(recording.folder, history::SizeLimits{.free_share = 0}, [](const auto&) {});
  };
  const auto push = [&](int64_t second, std::optional<Event> event = {}) {
    history::BlockBuilder builder;
    builder.Add(Moment{kMidnight + second * 1s, kMidnight + second * 1s});
    if (event) builder.Add(*event);
    history::stored::Block block = builder.Take();
    block.mutable_carryover();
    queue->Push(history::Pack(block));
  };
  const auto await_change = [&](RecordingNews before) {
    EXPECT_TRUE(Eventually([&] { return queue->news().backup_version != before.backup_version; }));
    return queue->news();
  };
  start();
  EXPECT_EQ(queue->news().backup_version, 0);
  push(296);
  const RecordingNews first = await_change({});
  push(297);
  push(298, MadeUpPod().OomKill(298, 1));
  const RecordingNews warned = await_change(first);
  EXPECT_EQ(warned.backup_version, first.backup_version + 1);
  EXPECT_EQ(warned.warned_at, kMidnight + 298s);
  EXPECT_EQ(Ask(recording.folder, QueryFor(0, 999)).events.size(), 1);
  push(299);
  push(300);
  const RecordingNews summarized = await_change(warned);
  start();
  push(310);
  const RecordingNews restarted = await_change({});
  EXPECT_NE(restarted.backup_version, first.backup_version);
  EXPECT_NE(restarted.backup_version, summarized.backup_version);
  EXPECT_EQ(restarted.warned_at, warned.warned_at);
}

}  // namespace
}  // namespace cristat::test::backups
