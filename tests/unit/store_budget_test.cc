// What the store drops when room is short. The limits are a small share of the real ones.
#include <random>

#include "agent/cluster/store/tenancies.h"
#include "tests/unit/store_parts.h"

namespace cristat::cluster::store {
namespace {

constexpr Limits kSmallStore{.max_ledger_part_bytes = 24 << 10,
                             .max_backup_part_bytes = 6 << 10,
                             .max_log_bytes = 160 << 10,
                             .max_page_bytes = 64 << 10,
                             .full_page_bytes = 4 << 10,
                             .round_bytes = 80 << 10,
                             .max_packed_backup_bytes = 16 << 10,
                             .max_entry_weight = 16 << 10,
                             .max_ledger_part_weight = 48 << 10,
                             .max_pending_bytes = 256 << 10};

// Adds warnings that do not compress.
void AddNoise(int count, TimeRange range, std::mt19937_64& random, Backup& backup) {
  for (int i = 0; i < count; ++i) {
    backup.events.push_back(
        {.time = range.since + random() % ((range.until - range.since) / 1s) * 1s,
         .kind = EventKind::kThrottled,
         .namespace_name = "noisy",
         .pod = absl::StrCat(random()),
         .message = absl::StrCat(random(), random(), random(), random())});
  }
}

bool IsInGap(const std::vector<Gap>& gaps, const std::string& namespace_name, WallTime time) {
  return std::ranges::any_of(gaps, [&](const Gap& gap) {
    return (gap.namespace_name.empty() || gap.namespace_name == namespace_name) &&
           gap.span.Overlaps(time, time);
  });
}

// Returns the seconds in which the workload may have run on a node whose events are missing.
Spans EventGapsOf(const std::string& workload, const StoredLedger& ledger) {
  Spans gaps;
  for (const auto& entry : ledger.nodes) {
    Spans ran(entry->life);
    ran.Remove(entry->tenancy_spans);
    for (const Tenancy& tenancy : entry->tenancies) {
      if (tenancy.workload.name.empty() || tenancy.workload.name == workload)
        ran.Add(tenancy.spans);
    }
    ran.Remove(entry->event_spans);
    gaps.Add(ran);
  }
  return gaps;
}

class StoreBudget : public testing::TestWithParam<int> {
 protected:
  std::mt19937_64 random_{static_cast<unsigned>(GetParam())};
  FakeObjectApi api_;
  Replica replica_{kSmallStore};
};

TEST_P(StoreBudget, ANoisyNamespaceCostsOnlyItselfAndKeepsItsKills) {
  constexpr int kNodes = 30;
  std::map<std::string, WallTime> noise;  // By pod.
  WallTime now;
  for (int node = 0; node < kNodes; ++node) {
    const TimeRange life{kStoreStart + node * 10min, kStoreStart + node * 10min + 1h};
    Backup backup = BackupOf(life);
    AddNoise(100 + static_cast<int>(random_() % 200), life, random_, backup);
    for (const Event& event : backup.events) noise[event.pod] = event.time;
    for (const char* name : {"noisy", "quiet"}) {
      AddKilledContainer(name, absl::StrCat("app-", random_() % 8), life, backup);
    }
    replica_.Put(MadeUpEntry(absl::StrCat(node), life), backup, now = life.until);
    api_.Settle(replica_, now);
  }
  EXPECT_LE(api_.max_bytes, kSmallStore.MaxTotalBytes());
  for (const auto& [name, stored] : api_.objects()) {
    EXPECT_LE(stored->bytes, name.starts_with("backups") ? kSmallStore.max_backup_part_bytes
                                                         : kSmallStore.max_page_bytes);
  }

  const StoreView view = StoreView::Of(api_, now);
  int kills = 0;
  for (const Event& event : view.events) {
    event.kind == EventKind::kOomKill ? ++kills : noise.erase(event.pod);
  }
  EXPECT_EQ(kills, 2 * kNodes);
  uint64_t seconds = 0;
  for (const auto& [key, profile] : view.profiles) seconds += profile.steady.seconds;
  EXPECT_EQ(seconds, 2 * kNodes * 3601);

  EXPECT_GT(noise.size(), 1000);
  for (const auto& [pod, time] : noise)
    ASSERT_TRUE(IsInGap(view.ledger.lost_events, "noisy", time));
  for (const Gap& gap : view.ledger.lost_events) {
    EXPECT_EQ(gap.namespace_name, "noisy");
    EXPECT_FALSE(gap.may_hide_oom_kill);
  }
  EXPECT_TRUE(view.ledger.lost_profiles.empty());
  for (const auto& entry : view.ledger.nodes) EXPECT_EQ(entry->event_spans, Spans(entry->life));
}

TEST_P(StoreBudget, OldEntriesLoseTheirNamesAndNoGap) {
  std::map<std::string, Spans> truth;
  WallTime now;
  int node = 0;
  const auto depart = [&](int count, int workloads) {
    for (const int end = node + count; node < end; ++node) {
      NodeEntry entry = MadeUpEntry(
          absl::StrCat(node), {kStoreStart + node * 1min, now = kStoreStart + node * 1min + 10min});
      entry.tenancy_spans = Spans(entry.life);
      for (int i = 0; i < 3; ++i) {
        const std::string workload = absl::StrCat("app-", random_() % workloads);
        entry.tenancies.push_back({"shop", "", {"Deployment", workload}, Spans(entry.life)});
        truth[workload].Add({now - 9s, now});
      }
      replica_.Put(entry, BackupOf({entry.life.since, now - 10s}), now);
      if (node % 50 == 49) api_.Settle(replica_, now);
    }
  };

  depart(300, 5);
  const StoreView exact = StoreView::Of(api_, now);
  EXPECT_LT(exact.ledger.nodes.size(), 250);
  for (const auto& [workload, gaps] : truth) EXPECT_EQ(EventGapsOf(workload, exact.ledger), gaps);

  depart(300, 400);
  const StoreView widened = StoreView::Of(api_, now);
  for (auto [workload, gaps] : truth) {
    gaps.Remove(EventGapsOf(workload, widened.ledger));
    EXPECT_TRUE(gaps.empty()) << workload;
  }
  for (size_t index = 0; index < kLedgerParts; ++index) {
    size_t weight = 0;
    for (const NodeRecord& record : api_.objects().at(PartName(index))->object->nodes) {
      weight += WeightOf(*record.entry);
    }
    EXPECT_LE(weight, kSmallStore.max_ledger_part_weight);
  }

  // A replica that was cut off for long puts a node whose name is forgotten.
  Backup again = BackupOf({kStoreStart, kStoreStart + 10min});
  AddKilledContainer("shop", "app-0", {kStoreStart, kStoreStart + 10min}, again);
  replica_.Put(MadeUpEntry("0", {kStoreStart, kStoreStart + 10min}), again, now);
  api_.Settle(replica_, now);
  EXPECT_TRUE(StoreView::Of(api_, now).events.empty());
}

TEST_P(StoreBudget, WhatCannotBeWrittenTakesBoundedMemoryAndShowsAsAGap) {
  WallTime now;
  for (int node = 0; node < 200; ++node) {
    const TimeRange life{kStoreStart + node * 1h, now = kStoreStart + node * 1h + 30min};
    Backup backup = BackupOf(life);
    AddNoise(20, life, random_, backup);
    AddKilledContainer("quiet", "web", life, backup);
    replica_.Put(MadeUpEntry(absl::StrCat(node), life), backup, now);
    ASSERT_LE(replica_.pending_bytes(), kSmallStore.max_pending_bytes);
  }
  api_.Settle(replica_, now);
  EXPECT_LE(api_.max_bytes, kSmallStore.MaxTotalBytes());
  const StoreView view = StoreView::Of(api_, now);
  std::set<WallTime> kills;
  for (const Event& event : view.events) {
    if (event.kind == EventKind::kOomKill) kills.insert(event.time);
  }
  EXPECT_TRUE(kills.contains(now) && kills.size() < 200);
  for (WallTime time = now; time > kStoreStart; time -= 1h) {
    EXPECT_TRUE(kills.contains(time) || IsInGap(view.ledger.lost_events, "quiet", time));
  }
}

TEST_P(StoreBudget, SilentNodesShareTheirRoom) {
  const TimeRange range{kStoreStart, kStoreStart + 1h};
  for (int node = 0; node < 40; ++node) {
    Backup backup = BackupOf(range);
    AddNoise(60, range, random_, backup);
    AddKilledContainer("quiet", "web", range, backup);
    replica_.Put(MadeUpEntry(absl::StrCat(node), {kStoreStart}), backup, range.until);
    api_.Settle(replica_, range.until);
  }
  EXPECT_LE(api_.max_bytes, kSmallStore.MaxTotalBytes());
  const StoreView view = StoreView::Of(api_, range.until);
  const auto covered = std::ranges::count_if(
      view.ledger.nodes, [](const auto& entry) { return !entry->oom_kill_spans.empty(); });
  EXPECT_TRUE(covered > 10 && covered < 40) << covered;
  EXPECT_EQ(view.profiles.at("quiet/web").oom_kills, covered);
}

INSTANTIATE_TEST_SUITE_P(Seeds, StoreBudget, testing::Range(0, 2));

}  // namespace
}  // namespace cristat::cluster::store
