// Advice on a cluster whose nodes and replicas are all replaced each day.

#include <gmock/gmock.h>

#include "absl/strings/substitute.h"
#include "absl/time/time.h"
#include "agent/cluster/ledger/find_gaps.h"
#include "agent/cluster/ledger/node_tracker.h"
#include "agent/cluster/store/stored_backups.h"
#include "agent/history/advice/advice.h"
#include "bench/made_up_backup.h"
#include "tests/unit/made_up_machines.h"
#include "tests/unit/store_parts.h"
#include "tests/unit/test_node.h"

namespace cristat::test::replaced_nodes {
namespace {

using cluster::LedgerIndex;
using cluster::NodeEntry;
using cluster::store::Limits;
using ledger_replicas::Machine;
using Machines = std::map<std::string, Machine>;

// Each node runs a pod of both Deployments, and two Jobs of its own.
std::vector<ProfileKey> ContainersOn(const std::string& node) {
  return {{"shop", "Deployment", "web", "app"},
          {"shop", "Deployment", "cache", "app"},
          {"shop", "Job", "import-" + node, "app"},
          {"shop", "Job", "export-" + node, "app"}};
}

// All request far more than they use.
Backup UsageOn(const std::string& node, const Machine& machine, TimeRange range) {
  range = range.Within(machine.recorded.ranges().front());
  if (range.empty()) return {};
  Backup backup = bench::MadeUpBackup(ContainersOn(node), range, cluster::store::Crc32(node));
  for (auto& [key, profile] : backup.profiles) {
    profile.settings.cpu_request = *profile.settings.cpu_request * 2;
    for (const Event& kill : machine.kills) {
      if (kill.workload.name != key.workload || !profile.Range().Overlaps(kill.time, kill.time)) {
        continue;
      }
      ++profile.oom_kills;
      profile.killing_limit = profile.steady.memory_peak;
    }
  }
  return backup;
}

rapidjson::Document PodOf(const ProfileKey& key, const cluster::NodeObject& node) {
  const bool is_job = key.kind == "Job";
  rapidjson::Document pod;
  kube::Parse(
      absl::Substitute(
          R"({"metadata": {"namespace": "shop", "name": "$1-$2", "uid": "$1-$2",
                        "creationTimestamp": "$3", "labels": {"pod-template-hash": "5d4f8b7c9d"},
                        "ownerReferences": [{"apiVersion": "$4", "kind": "$0", "name": "$1",
                                             "uid": "$1", "controller": true}]},
                      "spec": {"nodeName": "$2"}})",
          is_job ? "Job" : "ReplicaSet", key.workload + (is_job ? "" : "-5d4f8b7c9d"), node.name,
          absl::FormatTime("%FT%TZ", absl::FromUnixSeconds(ToUnixSeconds(node.created_at)),
                           absl::UTCTimeZone()),
          is_job ? "batch/v1" : "apps/v1"),
      pod);
  return pod;
}

// One replica, which learns of the others only through the store's objects.
struct Server {
  Server(const Machines& machines, const Limits& limits)
      : streams(machines),
        store(limits),
        tracker(cluster, streams,
                {[this](NodeEntry entry, std::optional<Backup> backup) {
                   store.Put(std::move(entry), std::move(backup), WallNow());
                 },
                 [this](const std::string& uid) { store.DropBackup(uid); }},
                health) {
    health.is_ready = true;
  }

  LedgerIndex Index() const { return LedgerIndex(*store.Ledger(WallNow())); }

  cluster::Cluster cluster;
  cluster::ServerHealth health;
  ledger_replicas::Streams streams;
  cluster::store::Replica store;
  cluster::NodeTracker tracker;
  cluster::LiveNodes live;
};

class NodesReplacedDaily : public testing::Test {
 protected:
  // Lets nine days pass. On the fourth, "cache" is OOM-killed on a node that is about to die.
  void Live(int nodes, const Limits& limits) {
    limits_ = limits;
    clock_.StepWall(cluster::store::kStoreStart + 12h - WallNow());
    for (auto& server : servers_) Restart(server);
    Pass(10s);
    std::vector<std::string> old = Join(nodes);
    for (int day = 1; day <= 9; ++day) {
      Pass(23h + 50min, /*step=*/23h + 50min);
      const std::vector<std::string> fresh = Join(nodes);
      if (day == 4) Kill(old.front());
      Pass(20s);
      Retire(std::exchange(old, fresh), day);
    }
  }

  // Asks for the last week's profiles of all namespaces, and checks the advice.
  void ExpectOnlyWebToShrink(Duration min_history) {
    const advice::Report report = Recommend(min_history);
    for (const Gap& gap : report.gaps) {
      EXPECT_FALSE(gap.may_hide_oom_kill) << gap.node << ": " << gap.cause;
    }
    ASSERT_EQ(report.containers.size(), 2 + 2 * machines_.size());
    const advice::ContainerAdvice& cache = report.containers[0];
    const advice::ContainerAdvice& web = report.containers[1];
    ASSERT_EQ(cache.key.workload + " " + web.key.workload, "cache web");
    EXPECT_TRUE(web.is_partial);  // It lacks the last seconds of the nodes that died.
    EXPECT_EQ(cache.oom_kills, 1);
    for (const objects::Resource resource : objects::kResources) {
      SCOPED_TRACE(objects::NameOf(resource));
      EXPECT_GT(web.Of(resource).freed, 0) << web.Of(resource).reason;
      EXPECT_EQ(cache.Of(resource).freed, 0) << cache.Of(resource).reason;
      EXPECT_THAT(cache.Of(resource).reason, testing::HasSubstr("OOM-killed"));
    }
  }

  cluster::StoredLedger Stored() const { return **servers_[0]->store.Ledger(WallNow()); }

 private:
  std::vector<std::string> Join(int count) {
    std::vector<std::string> names;
    for (int i = 0; i < count; ++i) {
      const std::string& name = names.emplace_back(absl::StrCat("node-", ++joined_));
      Machine& machine = machines_[name];
      machine.object = {.name = name, .uid = name + ".", .created_at = WallNow()};
      machine.has_agent = false;
      machine.usage = std::bind_front(UsageOn, name, std::cref(machine));
      SetReady(name, false);
    }
    Pass(20s);
    for (const std::string& name : names) {
      SetReady(name, true);
      occupied_.insert(name);
      for (const auto& server : servers_) ShowPods(name, *server);
    }
    Pass(20s);
    for (const std::string& name : names) machines_[name].has_agent = true;
    Pass(20s);
    return names;
  }

  // Every other node dies with its pods, and is deleted minutes later. The rest are drained. One
  // replica dies with them, and the other is evicted at a time that differs from day to day.
  void Retire(const std::vector<std::string>& names, int day) {
    std::vector<std::string> dead;
    std::vector<std::string> drained;
    for (const std::string& name : names) {
      (dead.size() > drained.size() ? drained : dead).push_back(name);
    }
    std::unique_ptr<Server>& evicted = servers_[day % 2];
    std::unique_ptr<Server>& killed = servers_[1 - day % 2];

    for (const std::string& name : dead) machines_[name].has_agent = false;
    for (const std::string& name : drained) RemovePods(name);
    Restart(killed);
    Pass(10s);
    if (day % 3 == 0) Evict(evicted);
    Pass(20s);
    for (const std::string& name : drained) machines_[name].has_agent = false;
    Pass(20s);
    for (const std::string& name : drained) machines_[name].object.reset();
    for (const std::string& name : dead) SetReady(name, false);
    Pass(10s);
    if (day % 3 == 1) Evict(evicted);
    Pass(5min, /*step=*/150s);
    for (const std::string& name : dead) {
      RemovePods(name);
      machines_[name].object.reset();
    }
    Pass(10s);
    if (day % 3 == 2) Evict(evicted);
    Pass(20s);
    for (const std::string& name : names) machines_.erase(name);
  }

  void Kill(const std::string& node) {
    machines_[node].kills.push_back({.time = WallNow() + 1s,
                                     .kind = EventKind::kOomKill,
                                     .namespace_name = "shop",
                                     .pod = "cache-5d4f8b7c9d-" + node,
                                     .workload = {"Deployment", "cache"}});
  }

  void SetReady(const std::string& node, bool is_ready) {
    machines_[node].object->is_ready = is_ready;
    machines_[node].object->readiness_changed_at = WallNow();
  }

  void ShowPods(const std::string& node, Server& server) {
    for (const ProfileKey& key : ContainersOn(node)) {
      server.cluster.directory.PutPod(PodOf(key, *machines_[node].object), 1);
    }
  }

  void RemovePods(const std::string& node) {
    occupied_.erase(node);
    for (const ProfileKey& key : ContainersOn(node)) {
      const rapidjson::Document pod = PodOf(key, *machines_[node].object);
      for (const auto& server : servers_) server->cluster.directory.RemovePod(pod);
    }
  }

  void Restart(std::unique_ptr<Server>& server) {
    server = std::make_unique<Server>(machines_, limits_);
    server->store.Load(api_.objects(), WallNow());
    for (const std::string& node : occupied_) ShowPods(node, *server);
    server->cluster.directory.RemovePodsBefore(1);
  }

  void Evict(std::unique_ptr<Server>& server) {
    server->tracker.Stop(server->Index(), Instant::Now());
    Write();
    Restart(server);
  }

  void Write() {
    int writes = 0;
    for (const auto& server : servers_) {
      if (server->store.pending_bytes() > 0) writes += api_.Settle(server->store, WallNow());
    }
    if (writes == 0) return;
    for (const auto& server : servers_) server->store.Load(api_.objects(), WallNow());
  }

  // The replicas look only once in each step, or nine days would take too long. They begin
  // eight pulls in a step, so far more nodes need shorter steps.
  void Pass(Duration time, Duration step = 10s) {
    for (; time > 0s; time -= step) {
      clock_.Advance(step);
      const Instant now = Instant::Now();
      for (auto& [name, machine] : machines_) {
        if (machine.has_agent) machine.recorded.Add({now.wall - step + 1s, now.wall});
      }
      for (const auto& server : servers_) {
        server->streams.Feed(server->cluster, now.mono);
        server->live = server->tracker.Tick(server->Index(), now);
      }
      Write();
    }
  }

  // Joins the live agents' profiles with the store's.
  advice::Report Recommend(Duration min_history) const {
    const Server& server = *servers_[0];
    const WallTime now = WallNow();
    advice::Report report{.range = {now - 7 * 24h, now}, .min_history = min_history};
    Profiles profiles;
    cluster::NodeOutcomes outcomes;
    std::set<std::string> answered;
    for (const auto& [name, machine] : machines_) {
      outcomes[name] = {machine.recorded, true};
      answered.insert(name);
      for (const auto& [key, profile] : machine.usage(report.range).profiles) {
        profiles[key].Add(profile);
        ++profiles[key].pods;
      }
    }
    (*server.store.Ledger(now))
        ->backups->ReadProfiles(
            "", report.range, answered,
            [&](const ProfileKey& key, const Profile& profile) { profiles[key].Add(profile); });
    cluster::QueryRequest request;
    request.query.set_topic(query::v1::Query::PROFILES);
    report.gaps = FindGaps({server.cluster, server.Index(), server.live, now}, request,
                           report.range, outcomes);
    advice::Advise(profiles, nullptr, report);
    return report;
  }

  Clock clock_;
  Limits limits_;
  Machines machines_;
  std::set<std::string> occupied_;  // The nodes that have pods.
  int joined_ = 0;
  cluster::store::FakeObjectApi api_;
  std::array<std::unique_ptr<Server>, 2> servers_;
};

TEST_F(NodesReplacedDaily, AdviceShrinksExceptAfterAKill) {
  Live(/*nodes=*/2, Limits());
  EXPECT_EQ(Stored().nodes.size(), 20);
  ExpectOnlyWebToShrink(/*min_history=*/7 * 24h);
}

TEST_F(NodesReplacedDaily, AdviceShrinksThoughTheStoreIsFull) {
  Live(/*nodes=*/10, {.max_backup_part_bytes = 4 << 10, .max_ledger_part_weight = 16 << 10});
  const cluster::StoredLedger stored = Stored();
  EXPECT_TRUE(std::ranges::any_of(stored.nodes, &NodeEntry::has_merged_tenancies));
  EXPECT_LT(stored.nodes.size(), 100);  // Some have lost even their names.
  EXPECT_TRUE(std::ranges::any_of(
      stored.lost_profiles, [](const Gap& gap) { return gap.span.until > WallNow() - 7 * 24h; }));
  ExpectOnlyWebToShrink(/*min_history=*/24h);  // Its oldest days may have been dropped.
}

}  // namespace
}  // namespace cristat::test::replaced_nodes
