// What the store keeps, through races, kills and damage.
#include <gmock/gmock.h>

#include <fstream>
#include <random>

#include "tests/unit/source_dir.h"
#include "tests/unit/store_parts.h"

namespace cristat::cluster::store {
namespace {

using testing::HasSubstr;

constexpr WallTime kStoreNow = kStoreStart + 12h;
constexpr TimeRange kStoreLife{kStoreStart, kStoreStart + 1h};

// Has a kill for each 100 s, so a later backup has more.
Backup BackupWithKills(int kills, const std::string& where = "shop",
                       const std::string& who = "web") {
  Backup backup = BackupOf({kStoreStart, kStoreStart + kills * 100s - 1s});
  for (int i = 0; i < kills; ++i) {
    AddKilledContainer(where, who, {kStoreStart + i * 100s, kStoreStart + i * 100s + 99s}, backup);
  }
  return backup;
}

// A write that comes a day after the round began ends it.
void EndRound(FakeObjectApi& api, Replica& replica, WallTime now) {
  replica.Put(MadeUpEntry(absl::StrCat("new-", api.states.size()), {now}), {}, now);
  ASSERT_GT(api.Settle(replica, now), int{kParts});
}

class StoreRace : public testing::TestWithParam<int> {
 protected:
  static constexpr int kNodes = 24;
  struct Racer {
    std::unique_ptr<Replica> replica;
    size_t state = 0;
    std::set<std::string> closed;  // The nodes that it has put as departed, with a backup.
  };

  static std::string NamespaceOf(int node) { return absl::StrCat("team-", node % 3); }
  static std::string WorkloadOf(int node) { return absl::StrCat("app-", node % 5); }
  int Draw(size_t count) { return static_cast<int>(random_() % count); }

  void Restart(Racer& racer) {
    racer = {std::make_unique<Replica>(limits_), api_.states.size() - 1};
    racer.replica->Load(api_.objects(), kStoreNow);
  }

  void PutSomething(Racer& racer, int node) {
    const int kind = Draw(6);
    NodeEntry entry = MadeUpEntry(absl::StrCat(node), {kStoreStart});
    if (kind == 0) return racer.replica->DropBackup(entry.uid);
    if (kind >= 3) entry.life.until = kStoreLife.until + Draw(3) * 1s;
    std::optional<Backup> backup;
    if (kind != 1 && kind != 3) {
      backup = BackupWithKills(1 + Draw(3), NamespaceOf(node), WorkloadOf(node));
    }
    if (kind > 3) racer.closed.insert(entry.name);
    racer.replica->Put(entry, backup, kStoreNow);
  }

  // The events and profiles are exactly those that the ledger promises.
  static void ExpectWhole(const StoreView& view) {
    std::map<std::string, int64_t> promised, found;
    for (const auto& entry : view.ledger.nodes) {
      if (entry->event_spans.empty()) continue;
      const int node = std::stoi(entry->name);
      const int64_t seconds = (entry->event_spans.ranges()[0].until - kStoreStart) / 1s + 1;
      promised[entry->name] = seconds / 100;
      promised[NamespaceOf(node) + "/" + WorkloadOf(node)] += seconds;
    }
    for (const Event& event : view.events) ++found[event.node];
    for (const auto& [key, profile] : view.profiles) {
      found[key] = static_cast<int64_t>(profile.steady.seconds);
    }
    ASSERT_EQ(found, promised);
    ASSERT_TRUE(view.ledger.lost_events.empty() && view.ledger.lost_profiles.empty());
  }

  const Limits limits_{.full_page_bytes = 1700, .round_bytes = 7000};
  std::mt19937 random_{static_cast<unsigned>(GetParam())};
  FakeObjectApi api_{.keeps_states = true};
};

TEST_P(StoreRace, NothingCountsTwiceOrIsLost) {
  std::array<Racer, 2> racers;
  for (Racer& racer : racers) Restart(racer);
  std::vector<Write> on_the_way;  // They outlive the replica that sent them.
  std::set<std::string> confirmed;
  int conflicts = 0;
  constexpr int kSteps = 1500;
  for (int step = 0; step < kSteps; ++step) {
    Racer& racer = racers[Draw(2)];
    const int action = Draw(100);
    if (action < 1) {
      Restart(racer);
    } else if (action < 12) {
      PutSomething(racer, step * kNodes / kSteps + Draw(3));
    } else if (action < 40) {
      racer.state =
          std::max(racer.state + Draw(2), api_.states.size() - 1 - Draw(2) * racer.state / 2);
      racer.state = std::min(racer.state, api_.states.size() - 1);
      racer.replica->Load(api_.states[racer.state], kStoreNow);
      if (racer.replica->pending_bytes() == 0) confirmed.merge(racer.closed);
    } else if (action < 65) {
      const auto write = racer.replica->Plan(Draw(4) > 0, Draw(1000), kStoreNow);
      if (*write) on_the_way.push_back(**write);
    } else if (action < 97 && !on_the_way.empty()) {
      const auto write = on_the_way.begin() + Draw(on_the_way.size());
      conflicts += api_.Commit(*write) ? 0 : 1;
      on_the_way.erase(write);
    } else if (action >= 97) {
      ASSERT_NO_FATAL_FAILURE(ExpectWhole(StoreView::Of(api_, kStoreNow))) << step;
      ASSERT_NO_FATAL_FAILURE(ExpectWhole({*racer.replica, kStoreNow})) << step;
    }
  }
  for (Racer& racer : racers) {
    api_.Settle(*racer.replica, kStoreNow);
    confirmed.merge(racer.closed);
    EXPECT_EQ(racer.replica->pending_bytes(), 0);
    EXPECT_EQ(racer.replica->TakeDamage(), "");
  }
  const StoreView view = StoreView::Of(api_, kStoreNow);
  ExpectWhole(view);
  for (const std::string& name : confirmed) {
    EXPECT_FALSE(view.Entry(name).is_open() || view.Entry(name).event_spans.empty()) << name;
  }
  EXPECT_GT(conflicts, 10);
  EXPECT_GT(racers[1].replica->contents()->FoldedByAll(), 4);
}
INSTANTIATE_TEST_SUITE_P(Seeds, StoreRace, testing::Range(0, 8));

class StoreTest : public testing::Test {
 protected:
  // As a replica that starts, puts it and stops. Returns the number of writes.
  int PutOnce(NodeEntry entry, std::optional<Backup> backup = {}) {
    Replica replica;
    replica.Put(std::move(entry), std::move(backup), kStoreNow);
    return api_.Settle(replica, kStoreNow);
  }
  StoreView View(WallTime now = kStoreNow) const { return StoreView::Of(api_, now); }

  // Leaves shop/web and bank/db in their parts. Returns the time after that.
  WallTime FoldTwoNamespaces() {
    PutOnce(MadeUpEntry("a", kStoreLife), BackupWithKills(1));
    PutOnce(MadeUpEntry("b", kStoreLife), BackupWithKills(1, "bank", "db"));
    EndRound(api_, replica_, kStoreNow + 25h);
    return kStoreNow + 26h;
  }

  void Edit(const std::string& name, const std::string& from, const std::string& to) {
    std::string json = api_.texts.at(name);
    api_.Overwrite(name, json.replace(json.find(from), from.size(), to));
  }

  FakeObjectApi api_;
  Replica replica_;
};

TEST_F(StoreTest, WritesOnlyWhatChangesSomething) {
  EXPECT_EQ(api_.Settle(replica_, kStoreNow), 0);
  NodeEntry entry = MadeUpEntry("a", {kStoreStart + 500ms});
  entry.tenancies = {
      {"shop", "1", {"Deployment", "web"}, Spans({kStoreStart, kStoreStart + 9500ms})}};
  EXPECT_EQ(PutOnce(entry), 1);
  EXPECT_EQ(PutOnce(entry), 0);
  entry.life.until = kStoreLife.until;
  EXPECT_EQ(PutOnce(entry, BackupWithKills(2)), 1);
  entry.life.until += 3s;
  EXPECT_EQ(PutOnce(entry, BackupWithKills(2)), 0);
  EXPECT_EQ(PutOnce(entry, BackupWithKills(1)), 0);
  EXPECT_EQ(api_.Settle(replica_, kStoreNow + 48h), 0);
  EXPECT_EQ(View().Entry("a").life, kStoreLife);
  EXPECT_EQ(View().ledger.since, kStoreNow);
}

TEST_F(StoreTest, ManyChangesShareAWrite) {
  for (int i = 0; i < 500; ++i)
    replica_.Put(MadeUpEntry(absl::StrCat(i), {kStoreStart}), {}, kStoreNow);
  EXPECT_EQ(api_.Settle(replica_, kStoreNow), 1);
  EXPECT_EQ(View().ledger.nodes.size(), 500);
}

TEST_F(StoreTest, TheLatestBackupOfADepartedNodeCounts) {
  PutOnce(MadeUpEntry("a", kStoreLife));
  PutOnce(MadeUpEntry("a", kStoreLife), BackupWithKills(1));
  PutOnce(MadeUpEntry("a", kStoreLife), BackupWithKills(3));
  EXPECT_EQ(View().events.size(), 3);
  EXPECT_EQ(View().profiles.at("shop/web").oom_kills, 3);
}

TEST_F(StoreTest, ASilentNodesBackupIsReplacedDroppedOrKept) {
  const WallTime later = kStoreNow + 25h;
  for (const char* name : {"back", "gone"}) {
    PutOnce(MadeUpEntry(name, {kStoreStart}), BackupWithKills(1));
    PutOnce(MadeUpEntry(name, {kStoreStart}), BackupWithKills(2));
  }
  EndRound(api_, replica_, later);
  EXPECT_EQ(View(later).events.size(), 4);
  EXPECT_EQ(StoreView(replica_, later, {"back"}).events.size(), 2);

  replica_.DropBackup("back-uid");
  replica_.Put(MadeUpEntry("gone", kStoreLife), {}, later);
  api_.Settle(replica_, later);
  const StoreView view(replica_, later, {"gone"});
  ASSERT_EQ(view.events.size(), 2);
  EXPECT_EQ(view.events[0].node, "gone");
  EXPECT_TRUE(view.Entry("back").event_spans.empty());
}

TEST_F(StoreTest, AnAgentThatIsBackEndsTheGuessThatItsNodeHadDied) {
  NodeEntry entry = MadeUpEntry("back", {kStoreStart});
  const Backup backup = BackupWithKills(1);
  const WallTime end = backup.oom_kill_spans.ranges().back().until;
  const TimeRange start{kStoreStart, kStoreStart + 5s};
  entry.no_kill_spans = Spans(start);
  entry.no_kill_spans.Add({end + 1s, end + 90s});
  replica_.Put(entry, backup, kStoreNow);
  api_.Settle(replica_, kStoreNow);
  EXPECT_EQ(View().Entry("back").no_kill_spans, entry.no_kill_spans);
  replica_.DropBackup(entry.uid);
  api_.Settle(replica_, kStoreNow);
  EXPECT_EQ(View().Entry("back").no_kill_spans, Spans(start));
}

TEST_F(StoreTest, ProfilesMergeByWorkloadAndDayAndGoAfter30Days) {
  for (const char* name : {"a", "b", "c"})
    PutOnce(MadeUpEntry(name, kStoreLife), BackupWithKills(2));
  EndRound(api_, replica_, kStoreStart + 29 * 24h);
  const StoreView kept = View(kStoreStart + 30 * 24h);
  EXPECT_EQ(kept.profile_count, 1);
  EXPECT_EQ(kept.profiles.at("shop/web").steady.seconds, 600);
  EXPECT_EQ(kept.events.size(), 6);

  const WallTime later = kStoreStart + 31 * 24h;
  EXPECT_TRUE(View(later).events.empty() && View(later).profiles.empty());
  EXPECT_EQ(View(later).ledger.nodes.size(), 1);
  replica_.Put(MadeUpEntry("d", {later}), {}, later);
  api_.Settle(replica_, later);
  EndRound(api_, replica_, later + 24h);
  EXPECT_TRUE(View().events.empty() && View().profiles.empty());
  EXPECT_EQ(View().ledger.nodes.size(), 3);
}

TEST_F(StoreTest, CorruptDataIsALossOfItsNamespacesAlone) {
  const WallTime now = FoldTwoNamespaces();
  const std::string name = PartName(BackupPartOf("shop", "web"));
  Edit(name, R"("data":"KL)", R"("data":"AA)");
  for (const bool is_mended : {false, true}) {
    const StoreView view = View(now);
    ASSERT_EQ(view.events.size(), 1);
    EXPECT_EQ(view.events[0].namespace_name, "bank");
    ASSERT_EQ(view.ledger.lost_profiles.size(), 1);
    const Gap& gap = view.ledger.lost_profiles[0];
    EXPECT_EQ(gap.namespace_name, "shop");
    EXPECT_EQ(gap.span, (TimeRange{kStoreStart, kStoreStart + 99s}));
    EXPECT_TRUE(gap.may_hide_oom_kill);
    EXPECT_EQ(api_.Settle(replica_, now) == 0, is_mended);
    EXPECT_EQ(replica_.TakeDamage(), is_mended ? "" : "its object " + name + " has corrupt data");
  }
}

TEST_F(StoreTest, WhatIsCorruptOrDeletedIsAGapForAnyoneAndIsMended) {
  const std::string part = PartName(BackupPartOf("shop", "web"));
  for (const std::string& name : {part, PartName(0), PageName(2)}) {
    for (const bool deletes : {false, true}) {
      SCOPED_TRACE(absl::StrCat(name, deletes ? " deleted" : " corrupt"));
      api_ = {};
      Replica running;
      PutOnce(MadeUpEntry("a", kStoreLife), BackupWithKills(1));
      const WallTime now = kStoreNow + 25h;
      EndRound(api_, running, now);
      running.Put(MadeUpEntry("b", kStoreLife), BackupWithKills(1), now);
      api_.Settle(running, now);

      deletes ? api_.Delete(name) : Edit(name, R"("index":"KL)", R"("index":"!)");
      // Nothing refers to the latest page, so only a replica that has seen it can miss it.
      Replica fresh;
      Replica& finder = deletes && IsPageName(name) ? running : fresh;
      EXPECT_GT(api_.Settle(finder, now), 0);
      EXPECT_THAT(finder.TakeDamage(), HasSubstr(deletes ? "was deleted" : name + " is corrupt"));
      EXPECT_EQ(Contents(api_.objects(), now).damage, "");
      const StoreView view = View(now);
      ASSERT_EQ(view.ledger.lost_events.size(), 1);
      EXPECT_EQ(view.ledger.lost_events[0].span, (TimeRange{now - kRetention, now}));
      EXPECT_EQ(view.ledger.lost_events[0].namespace_name, "");
      EXPECT_EQ(view.events.size(), name == PartName(0) ? 2 : 1);
    }
  }
}

TEST_F(StoreTest, ANewerVersionStopsAllWrites) {
  const WallTime now = FoldTwoNamespaces();
  Edit(PartName(BackupPartOf("shop", "web")), R"("version":1)", R"("version":2)");
  replica_.Put(MadeUpEntry("c", kStoreLife), BackupWithKills(2), now);
  EXPECT_EQ(api_.Settle(replica_, now), 0);
  EXPECT_THAT(replica_.contents()->newer, HasSubstr("has version 2"));
  const StoreView view(replica_, now);
  EXPECT_EQ(view.events.size(), 3);
  EXPECT_FALSE(view.ledger.lost_events.empty());
}

TEST_F(StoreTest, AStoreThatWasNeverReadIsAGap) {
  replica_.AwaitLoad();
  replica_.Put(MadeUpEntry("a", kStoreLife), BackupWithKills(1), kStoreNow);
  EXPECT_FALSE(replica_.Ledger(kStoreNow).ok());
  replica_.FailToLoad(kStoreNow);
  EXPECT_EQ(StoreView(replica_, kStoreNow).events.size(), 1);
  EXPECT_EQ(StoreView(replica_, kStoreNow).ledger.lost_events.size(), 1);
  api_.Settle(replica_, kStoreNow);
  EXPECT_TRUE(View().ledger.lost_events.empty());
}

// Never make this sample anew: it stands for what released versions have stored.
TEST_F(StoreTest, TheKeptSampleOfVersion1Opens) {
  std::ifstream sample(InSourceDir("tests/stores/v1/objects.jsonl"));
  for (std::string json; std::getline(sample, json);) {
    rapidjson::Document object;
    kube::Parse(json, object);
    api_.Overwrite(kube::Text(kube::Member(object, "metadata", "name")), json);
  }
  const WallTime now = kStoreNow + 26h;
  EXPECT_EQ(api_.Settle(replica_, now), 0);
  const StoreView view = View(now);
  EXPECT_EQ(view.ledger.since, kStoreNow);

  NodeEntry merged = MadeUpEntry("merged", kStoreLife);
  merged.tenancies = {{"shop", "shop-uid", {"Deployment", "web"}, Spans(kStoreLife)}};
  merged.tenancy_spans = Spans(kStoreLife);
  merged.event_spans = merged.profile_spans = merged.oom_kill_spans =
      Spans({kStoreStart, kStoreStart + 199s});
  merged.no_kill_spans = Spans({kStoreLife.until - 5s, kStoreLife.until});
  EXPECT_EQ(view.Entry("merged"), merged);
  EXPECT_EQ(view.Entry("in-log").life, kStoreLife);
  EXPECT_TRUE(view.Entry("silent").is_open());

  std::multiset<std::string> events;
  for (const Event& event : view.events) {
    events.insert(absl::StrCat(event.node, " ", event.Path(), " ", event.kind.name(), " ",
                               (event.time - kStoreStart) / 1s));
  }
  EXPECT_THAT(events, testing::ElementsAre(
                          "in-log shop/web-0/app oom-kill 99", "merged shop/web-0/app oom-kill 199",
                          "merged shop/web-0/app oom-kill 99", "silent bank/db-0/app oom-kill 99"));
  const Profile& web = view.profiles.at("shop/web");
  EXPECT_EQ(web.steady.seconds, 300);
  EXPECT_EQ(web.oom_kills, 3);
  EXPECT_EQ(web.killing_limit, 200 << 20);
  ASSERT_EQ(view.ledger.lost_events.size(), 1);
  EXPECT_EQ(view.ledger.lost_events[0].namespace_name, "noisy");
  EXPECT_EQ(view.ledger.lost_events[0].span, (TimeRange{kStoreStart, kStoreStart + 9s}));

  // Later writes must find a workload and a node in the parts where these have them.
  EXPECT_THAT(
      Contents(api_.objects(), now).Find(PartName(BackupPartOf("shop", "web")))->merged->namespaces,
      testing::ElementsAre("shop"));
  EXPECT_EQ(PutOnce(merged, BackupWithKills(2)), 0);
}

}  // namespace
}  // namespace cristat::cluster::store
