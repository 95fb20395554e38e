#pragma once

#include <random>

#include "tests/unit/made_up_past.h"

namespace cristat::test {

// A node's summaries from kMidnight on, in which four pods come and go, are throttled, restart and
// are killed, and the agent is down now and then. The namespace "shop" is made again at
// kNewShop. One summary in `hole_odds` lacks some seconds. It has no blocks of seconds, and no
// rollups until RollUp is called.
class RandomPast {
 public:
  static constexpr WallTime kNewShop = kMidnight + 3h + 100s;

  RandomPast(uint32_t seed, Duration length, uint32_t hole_odds = 30) : random_(seed) {
    history::Folder folder = history::Folder::Open(recording_.folder).value();
    history::SpaceBudget budget({.free_share = 0});
    history::SegmentStore store(folder, budget);
    for (WallTime step = kMidnight; step < kMidnight + length; step += kSummaryStep) {
      if (OneIn(40)) step += random_() % 30 * kSummaryStep;
      const WallTime time = step + static_cast<int64_t>(OneIn(20) ? random_() % 200 : 0) * 1s;
      Moment summary{time, step + kSummaryStep - 1s, 0, /*is_summary=*/true};
      summary.seconds = (summary.end - time) / 1s + 1 - (OneIn(hole_odds) ? 90 : 0);
      history::BlockBuilder builder;
      for (size_t i = 0; i < pods_.size(); ++i) AddPod(i, summary, builder);
      builder.Add(summary);
      next_ = {next_.sequence + 1, summary.end + 1s};
      const history::PackedBlock block =
          history::Pack(builder.Take(), next_.sequence, next_.sequence);
      EXPECT_TRUE(store.Append(history::Segment::kSummaries, block).ok());
    }
  }

  const std::string& folder() const { return recording_.folder; }

  // Does what an agent does when it starts.
  void RollUp() {
    history::Folder folder = history::Folder::Open(recording_.folder).value();
    history::SpaceBudget budget({.free_share = 0});
    history::SegmentStore store(folder, budget);
    EXPECT_TRUE(store.Rescan().ok());
    history::RollupWriter writer(folder, store);
    while (writer.Step(next_).value()) {
    }
  }

 private:
  struct Pod {
    WallTime created_at = kMidnight - 1h;
    WallTime started_at = created_at;
    double restarts = 0;
    double kills = 0;
    double periods = 0;
    double cpu_limit = 1;
    bool is_away = false;
  };

  bool OneIn(uint32_t count) { return random_() % count == 0; }

  void AddPod(size_t index, Moment& summary, history::BlockBuilder& builder) {
    using enum Figure;
    Pod& state = pods_[index];
    const bool is_shop = index < 3;
    const MadeUpPod made_up{is_shop ? "shop" : "lab", index < 2 ? "web" : "db",
                            absl::StrCat(index)};
    const bool is_new_shop = is_shop && summary.end >= kNewShop;
    // Now and then the namespace's UID has not reached the node.
    const std::string uid = OneIn(10) ? "" : is_new_shop ? "new" : "old";
    if (is_new_shop && state.created_at < kNewShop) state = {kNewShop};
    if (OneIn(60)) state = {std::max(state.created_at, summary.time + 20s)};
    if (OneIn(state.is_away ? 4 : 30)) state.is_away = !state.is_away;
    if (OneIn(50)) state.cpu_limit += 0.5;
    if (OneIn(25)) {
      Event event = made_up.OomKill((summary.end - kMidnight) / 1s, 200 * kMebibyte);
      event.namespace_uid = uid;
      const bool is_killed = OneIn(4);
      if (!is_killed) event.kind = EventKind::kExit;
      if (!OneIn(3)) builder.Add(event);
      state.kills += is_killed ? 1 : 0;
      state.restarts += OneIn(2) ? 1 : 2;
      state.started_at = summary.end;
      state.periods = 0;
    }
    if (state.is_away) return;

    Figures figures;
    figures.Set(kCpu, static_cast<double>(random_() % 1000) / 1000);
    figures.Set(kWorkingSet, static_cast<double>(50 + random_() % 100) * kMebibyte);
    figures.Set(kMemoryHighWater, figures[kWorkingSet]);
    figures.Set(kCpuLimit, state.cpu_limit);
    figures.Set(kRestarts, state.restarts);
    figures.Set(kOomKills, state.kills);
    figures.Set(kPeriods, state.periods += 3000);
    figures.Set(kThrottledPeriods, state.periods / 100);
    const auto stats =
        std::make_shared<SummaryStats>(SummaryStats{.seconds = summary.seconds,
                                                    .peaks = figures,
                                                    .first_created_at = state.created_at,
                                                    .first_seen = summary.time,
                                                    .last_seen = summary.end});
    stats->increases.Set(kPeriods, 2990);
    stats->cpu.Add(*figures[kCpu] / InfoOf(kCpu).unit, summary.seconds);
    const std::string name = made_up.Name();
    const Entity pod{.kind = Entity::Kind::kPod,
                     .namespace_name = made_up.namespace_name,
                     .pod = name,
                     .name = name,
                     .created_at = state.created_at,
                     .labels = {{"app", made_up.deployment}},
                     .workload = {"Deployment", made_up.deployment},
                     .namespace_uid = uid};
    const Entity container{Entity::Kind::kContainer,
                           pod.namespace_name,
                           name,
                           "app",
                           absl::StrCat(ToUnixSeconds(state.started_at)),
                           state.started_at};
    for (const Entity* entity : {&pod, &container}) {
      summary.rows.push_back({.entity = MakeEntity(*entity), .figures = figures, .stats = stats});
    }
  }

  std::mt19937 random_;
  const MadeUpRecording recording_{{}, 0};
  std::array<Pod, 4> pods_;
  history::RollupWriter::Progress next_;
};

}  // namespace cristat::test
