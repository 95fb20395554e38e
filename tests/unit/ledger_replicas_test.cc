// Two replicas follow made-up nodes, second by second, and write to one store.

#include <gmock/gmock.h>

#include <random>

#include "absl/strings/str_cat.h"
#include "agent/cluster/ledger/find_gaps.h"
#include "agent/cluster/ledger/node_tracker.h"
#include "agent/cluster/store/stored_backups.h"
#include "tests/unit/made_up_machines.h"

namespace cristat::test::ledger_replicas {
namespace {

using cluster::LedgerIndex;
using cluster::NodeEntry;
using testing::ElementsAre;
using testing::IsEmpty;

class World {
 public:
  struct Replica {
    explicit Replica(World& world)
        : streams(world.machines),
          tracker(cluster, streams,
                  {[&world](NodeEntry entry, std::optional<Backup> backup) {
                     ++world.writes;
                     world.store.Put(std::move(entry), std::move(backup));
                   },
                   [&world](const std::string& uid) {
                     ++world.writes;
                     world.store.DropBackup(uid);
                   }},
                  health) {
      health.is_ready = true;
      rapidjson::Document pod;
      kube::Parse(R"({"metadata": {"namespace": "shop", "name": "web", "uid": "web-uid"},
                      "spec": {"nodeName": "spot"}})",
                  pod);
      cluster.directory.PutPod(pod, 1);
      cluster.directory.RemovePodsBefore(1, Instant::Now().MonoTimeOf(world.now.wall));
    }

    cluster::Cluster cluster;
    cluster::ServerHealth health;
    Streams streams;
    cluster::NodeTracker tracker;
    cluster::LiveNodes live;
    int lag = 0;  // For so many seconds its watch shows no change.
  };

  World() {
    for (auto& replica : replicas) replica = std::make_unique<Replica>(*this);
  }

  void Join(const std::string& name) {
    machines[name].object = {.name = name,
                             .is_ready = true,
                             .uid = absl::StrCat("uid-", ++uids_, "."),
                             .created_at = now.wall,
                             .readiness_changed_at = now.wall};
    machines[name].has_agent = true;
  }

  void Kill(const std::string& name) {
    machines[name].kills.push_back({.time = now.wall + 1s,
                                    .kind = EventKind::kOomKill,
                                    .namespace_name = "shop",
                                    .pod = absl::StrCat("pod-", kills++)});
  }

  void WipeDisk(const std::string& name) {
    machines[name].recorded = {};
    machines[name].kills.clear();
  }

  void Replace(size_t replica, bool is_graceful) {
    if (is_graceful) replicas[replica]->tracker.Stop(Index(), now);
    replicas[replica] = std::make_unique<Replica>(*this);
  }

  void Pass(Duration time) {
    for (; time > 0s; time -= 1s) {
      now = {now.wall + 1s, now.mono + 1s};
      for (auto& [name, machine] : machines) {
        if (machine.has_agent) machine.recorded.Add({now.wall, now.wall});
      }
      // Neither sees what the other writes in the same second.
      const LedgerIndex index = Index();
      for (const auto& replica : replicas) {
        if (!replica) continue;
        replica->lag = std::max(replica->lag - 1, 0);
        const bool sees_changes = replica->lag == 0;
        replica->streams.Feed(replica->cluster, now.mono, sees_changes);
        replica->live = replica->tracker.Tick(index, now);
      }
    }
  }

  LedgerIndex Index() const { return LedgerIndex(*store.ledger()); }

  // Returns the pods whose kills a query would find, sorted and with repeats.
  std::vector<std::string> FoundKills() const {
    std::vector<std::string> found;
    std::set<std::string> answered;
    const LedgerIndex index = Index();
    for (const auto& [name, machine] : machines) {
      if (!machine.object || !machine.has_agent) continue;
      answered.insert(name);
      for (const Event& kill : machine.kills) {
        if (kill.time >= index.StoredUntil(name)) found.push_back(kill.pod);
      }
    }
    index.stored()->backups->ReadEvents("", {}, answered,
                                        [&](const Event& kill) { found.push_back(kill.pod); });
    std::ranges::sort(found);
    return found;
  }

  // Returns the seconds of the name's departed nodes that may hide a kill.
  std::vector<TimeRange> Hidden(const std::string& name) const {
    const LedgerIndex index = Index();
    Spans hidden;
    for (const NodeEntry* entry : index.Named(name)) {
      if (entry->is_open()) continue;
      hidden.Add(entry->life);
      hidden.Remove(entry->oom_kill_spans);
      hidden.Remove(entry->no_kill_spans);
    }
    return hidden.ranges();
  }

  Instant now{Floor(WallNow(), 1h) - 24h, MonoTime(24h)};
  std::map<std::string, Machine> machines;
  cluster::Store store;
  std::array<std::unique_ptr<Replica>, 2> replicas;
  size_t writes = 0;
  size_t kills = 0;

 private:
  int uids_ = 0;
};

TEST(LedgerReplicas, KeepEachKillOnceWhateverComesAndGoes) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 engine(seed);
    World world;
    for (int step = 0; step < 40; ++step) {
      const std::string name = absl::StrCat("node-", engine() % 3);
      if (!world.machines.contains(name)) world.Join(name);
      Machine& machine = world.machines[name];
      world.Pass(4s);
      if (machine.object && machine.has_agent) world.Kill(name);
      world.Pass(4s);
      const size_t one = engine() % 2;
      world.replicas[one]->lag = static_cast<int>(engine() % 4);
      const unsigned choice = engine() % 6;
      if (!machine.object || !machine.has_agent) {
        if (choice % 2 == 0 && !machine.has_agent) world.WipeDisk(name);
        if (choice < 4) machine.has_agent = true;
        if (!machine.object || choice < 2) world.Join(name);
        if (choice == 5) machine.object.reset();
      } else if (choice < 2) {
        machine.object.reset();
        machine.has_agent = choice == 0;
      } else if (choice < 4) {
        machine.has_agent = false;
      }
      world.Pass(6s + engine() % 40 * 1s);
      if (engine() % 3 == 0) world.Replace(one, /*is_graceful=*/true);
    }
    world.Pass(1min);

    std::vector<std::string> all;
    all.reserve(world.kills);
    for (size_t i = 0; i < world.kills; ++i) all.push_back(absl::StrCat("pod-", i));
    std::ranges::sort(all);
    EXPECT_EQ(world.FoundKills(), all);
    const LedgerIndex index = world.Index();
    for (const auto& [name, machine] : world.machines) {
      EXPECT_EQ(std::ranges::count_if(index.Named(name), &NodeEntry::is_open),
                machine.object ? 1 : 0);
    }
    const size_t writes = world.writes;
    world.Pass(2min);
    EXPECT_EQ(world.writes, writes);
  }
}

// One node, with one kill that both replicas hold.
class LedgerOfOneNode : public testing::Test, public World {
 protected:
  LedgerOfOneNode() {
    spot.has_agent = false;
    Pass(1s);
    Join("spot");
    spot.has_agent = false;
    Pass(20s);
    spot.has_agent = true;
    Pass(10s);
    Kill("spot");
    Pass(30s);
  }

  void MarkNotReady() {
    spot.object->is_ready = false;
    spot.object->readiness_changed_at = now.wall;
  }

  Machine& spot = machines["spot"];
};

TEST_F(LedgerOfOneNode, ANewReplicaKnowsAtOnceWhoseFiguresASilentAgentHas) {
  const TimeRange job{now.wall - 15s, now.wall - 5s};
  spot.usage = [&](TimeRange range) {
    Backup backup;
    const ProfileKey key{
        .namespace_name = "batch", .kind = "Job", .workload = "j", .container = "c"};
    if (!job.Within(range).empty()) backup.profiles = {{key, {.spans = {job.Within(range)}}}};
    return backup;
  };
  const TimeRange before_replica{now.wall - 20s, now.wall};
  Replace(0, /*is_graceful=*/false);
  Pass(30s);
  spot.has_agent = false;
  Pass(6s);
  const auto marked = [&](const std::string& namespace_name) {
    cluster::QueryRequest request;
    request.query.set_topic(query::v1::Query::HISTORY);
    request.query.set_namespace_name(namespace_name);
    Spans spans;
    for (const Gap& gap : FindGaps({replicas[0]->cluster, Index(), replicas[0]->live, now.wall},
                                   request, before_replica, {})) {
      spans.Add(gap.span);
    }
    return spans.ranges();
  };
  EXPECT_THAT(marked("batch"), ElementsAre(job));
  EXPECT_THAT(marked("bank"), IsEmpty());
}

TEST_F(LedgerOfOneNode, ADeadNodeHidesNoKillThoughOtherReplicasSeeItDeleted) {
  spot.has_agent = false;
  Pass(6s);
  for (const size_t replica : {0, 1}) Replace(replica, /*is_graceful=*/true);
  Pass(45s);
  MarkNotReady();
  Pass(10min);
  spot.object.reset();
  Pass(2s);
  EXPECT_THAT(FoundKills(), ElementsAre("pod-0"));
  EXPECT_THAT(Hidden("spot"), IsEmpty());
}

TEST_F(LedgerOfOneNode, AnAgentThatWasDownWhileItsNodeRanOnMayHideAKill) {
  spot.has_agent = false;
  Pass(40s);
  for (const size_t replica : {0, 1}) Replace(replica, /*is_graceful=*/false);
  Pass(5min);
  spot.object.reset();
  Pass(1s);
  EXPECT_THAT(FoundKills(), ElementsAre("pod-0"));
  ASSERT_EQ(Hidden("spot").size(), 1);
  EXPECT_EQ(Hidden("spot")[0].until, now.wall);
}

TEST_F(LedgerOfOneNode, AWarningThatCouldNotBePulledMayBeAKill) {
  Kill("spot");
  spot.recorded = {};
  spot.is_old_agent = true;
  Pass(1s);
  spot.has_agent = false;
  Pass(10s);
  for (const size_t replica : {0, 1}) Replace(replica, /*is_graceful=*/true);
  Pass(10s);
  spot.object.reset();
  Pass(1s);
  EXPECT_EQ(Hidden("spot").size(), 1);
}

TEST_F(LedgerOfOneNode, ANodeThatLeavesWhileNoReplicaIsUpIsMissing) {
  const WallTime created_at = spot.object->created_at;
  replicas = {};
  spot = {.has_agent = false};
  Pass(1min);
  Replace(0, /*is_graceful=*/false);
  const WallTime found_at = now.wall + 1s;
  Pass(15s);
  EXPECT_THAT(Hidden("spot"), ElementsAre(TimeRange{created_at, found_at}));
}

TEST_F(LedgerOfOneNode, AnAgentThatOutlivesItsNodeGivesItsLastSeconds) {
  const WallTime left_at = now.wall + 1s;
  spot.object.reset();
  Pass(5s);
  const LedgerIndex index = Index();
  EXPECT_THAT(index.open(), IsEmpty());
  EXPECT_GE(cluster::LastSecond(index.Named("spot")[0]->profile_spans), left_at);
}

TEST_F(LedgerOfOneNode, AnEntryThatWasClosedByMistakeGetsASuccessor) {
  store.Put({"spot", spot.object->uid, {spot.object->created_at, now.wall}});
  Pass(40s);
  EXPECT_EQ(Index().open().size(), 1);
  spot = {.has_agent = false};
  Pass(15s);
  EXPECT_THAT(FoundKills(), ElementsAre("pod-0"));
}

TEST_F(LedgerOfOneNode, AHoleStaysAttributedAfterBothReplicasAreReplaced) {
  const TimeRange hole{now.wall + 1s, now.wall + 12s};
  spot.has_agent = false;
  Pass(12s);
  spot.has_agent = true;
  Pass(30s);
  for (const size_t replica : {0, 1}) Replace(replica, /*is_graceful=*/false);
  Pass(2s);
  const auto gaps_in = [&](const char* namespace_name) {
    cluster::QueryRequest request;
    request.query.set_topic(query::v1::Query::HISTORY);
    request.query.set_namespace_name(namespace_name);
    return FindGaps({replicas[0]->cluster, Index(), {}, now.wall}, request, {},
                    {{"spot", {spot.recorded, true}}});
  };
  EXPECT_THAT(gaps_in("other"), IsEmpty());
  const std::vector<Gap> gaps = gaps_in("shop");
  ASSERT_EQ(gaps.size(), 2);
  EXPECT_EQ(gaps[0].cause, "its agent had not started");
  EXPECT_EQ(gaps[1], (Gap{hole, "spot", "its agent was down", "shop", {"Pod", "web"}}));
}

TEST_F(LedgerOfOneNode, AnAgentWithoutABackupIsNeverAsked) {
  spot.is_old_agent = true;
  Replace(0, /*is_graceful=*/true);
  Pass(2min);
  EXPECT_EQ(replicas[0]->streams.queries, 0);
}

TEST(LedgerReplicas, WriteLittleWhenAllAgentsRestart) {
  World world;
  for (int i = 0; i < 160; ++i) world.Join(absl::StrCat("node-", i));
  world.Pass(25s);
  EXPECT_EQ(world.replicas[0]->health.held_backups, 160);
  world.writes = 0;
  world.Replace(1, /*is_graceful=*/true);
  world.Pass(25s);
  EXPECT_EQ(world.writes, 0);
  for (auto& [name, machine] : world.machines) machine.has_agent = false;
  world.Pass(25s);
  EXPECT_EQ(world.writes, 0);
  world.Pass(10s);
  EXPECT_THAT(std::exchange(world.writes, 0), testing::AllOf(testing::Ge(30), testing::Le(2 * 31)));
  for (auto& [name, machine] : world.machines) machine.has_agent = true;
  world.Pass(30s);
  EXPECT_LE(world.writes, 2 * (62 + 66));  // The backups are removed, and some holes are noted.
  const LedgerIndex index = world.Index();
  for (const NodeEntry* entry : index.open()) EXPECT_EQ(entry->event_spans, Spans());
}

TEST(LedgerReplicas, ShareTheMemoryAsTheClusterGrows) {
  World world;
  world.replicas[1] = nullptr;
  for (const int nodes : {24, 40}) {
    for (auto i = std::ssize(world.machines); i < nodes; ++i) {
      world.Join(absl::StrCat("node-", i));
      world.machines[absl::StrCat("node-", i)].padding = 1 << 20;
    }
    world.Pass(8s);
    EXPECT_EQ(world.replicas[0]->health.held_backups, nodes);
    EXPECT_LE(world.replicas[0]->health.held_backup_bytes, cluster::kMaxHeldBytes);
    EXPECT_GE(world.replicas[0]->health.held_backup_bytes, cluster::kMaxHeldBytes / 2);
  }
}

}  // namespace
}  // namespace cristat::test::ledger_replicas
