#include "agent/cluster/ledger/node_tracker.h"

#include "absl/strings/str_cat.h"

namespace cristat::cluster {
namespace {

constexpr size_t kMaxNodeBackupBytes = 1 << 20;

// An agent that restarts is mostly back before this, and then causes no backup to be written.
constexpr Duration kSilenceBeforeSave = 30s;

// When all agents are restarted, or cut off from this replica, their nodes are not about to go. So
// in the long run such nodes cause one write of each kind in so long.
constexpr Duration kSaveInterval = 10s;
constexpr Duration kNoteInterval = 5s;

// A replica has only seconds to stop.
constexpr size_t kMaxBackupsOnStop = 64;
constexpr size_t kMaxEntriesOnStop = 256;

// Another replica may have opened the entry of a node that this one's watch has yet to show.
constexpr Duration kOrphanDelay = 10s;

bool Affords(RateLimit& rate, Duration cost, MonoTime now) {
  if (!rate.Allows(cost, now)) return false;
  rate.Charge(cost, now);
  return true;
}

}  // namespace

LiveNodes NodeTracker::Tick(const LedgerIndex& index, Instant now) {
  const LedgerTick tick{{Floor(now.wall, 1s), now.mono}, cluster_, index, writer_};
  Observe(tick);
  // Until the replica is ready, the cluster's time is not known.
  if (health_.is_ready && index.stored() != nullptr) {
    Write(tick, /*is_last=*/false);
    if (health_.is_stopping && !std::exchange(is_stopping_, true)) SaveSilent(tick);
  }
  Pull(tick);
  LiveNodes live;
  live.reserve(nodes_.size());
  for (const auto& [name, node] : nodes_) live[node.object().name] = node.View(tick);
  return live;
}

void NodeTracker::Stop(const LedgerIndex& index, Instant now) {
  if (!health_.is_ready) return;
  const LedgerTick tick{{Floor(now.wall, 1s), now.mono}, cluster_, index, writer_};
  Observe(tick);
  Write(tick, /*is_last=*/true);
  SaveSilent(tick);
}

void NodeTracker::Observe(const LedgerTick& tick) {
  const bool is_current = !cluster_.is_stale();
  for (const std::shared_ptr<Node>& node : cluster_.Nodes()) {
    if (const std::shared_ptr<const NodeObject> object = node->object()) {
      const Duration age = tick.now.wall - cluster_.clock.FromApiServer(object->created_at);
      nodes_.try_emplace(object->name, node, object, has_listed_ && age < 1min, tick.now.mono);
    }
  }
  has_listed_ |= is_current;
  for (auto& [name, node] : nodes_) {
    const bool had_failed = node.puller().has_failed();
    const std::optional<absl::Status> pulled = node.Poll(tick, random_);
    node.Observe(tick);
    if (!pulled) continue;
    ++(pulled->ok() ? health_.backup_pulls : health_.failed_backup_pulls);
    // One pull fails whenever an agent ends or connects anew.
    if (!pulled->ok() && had_failed && node.is_reporting()) {
      pull_faults_.Failed("a node's backup", absl::StrCat(name, ": ", pulled->message()));
    }
  }
  pull_faults_.Succeeded("a node's backup");
}

void NodeTracker::Write(const LedgerTick& tick, bool is_last) {
  const MonoTime now = tick.now.mono;
  CloseOrphans(tick);
  for (auto entry = nodes_.begin(); entry != nodes_.end();) {
    TrackedNode& node = entry->second;
    node.Reconcile(tick);
    if (node.has_left() && (is_last || !node.AwaitsLastPull(tick))) {
      node.Close(tick);
      entry = nodes_.erase(entry);
      continue;
    }
    ++entry;
    if (node.has_left()) {
      if (!node.is_saved()) node.Save(tick);
      node.puller().Hurry();
    } else if (node.is_reporting()) {
      node.NoteHoles(tick, [&] { return Affords(note_rate_, kNoteInterval, now); });
    } else if (!node.is_saved() && !node.puller().held().empty()) {
      const bool is_due = node.is_down() || (node.Silence(now) >= kSilenceBeforeSave &&
                                             Affords(save_rate_, kSaveInterval, now));
      if (is_due) node.Save(tick);
    }
  }
}

// Who ran on a node without an agent is saved too, or its gap would be for anyone from then on.
void NodeTracker::SaveSilent(const LedgerTick& tick) {
  std::vector<TrackedNode*> silent;
  for (auto& [name, node] : nodes_) {
    const bool has_backup = !node.puller().held().empty();
    if (!node.is_reporting() && !(has_backup && node.is_saved())) silent.push_back(&node);
  }
  std::ranges::sort(silent, std::greater(),
                    [&](const TrackedNode* node) { return node->Silence(tick.now.mono); });
  size_t backups = 0;
  size_t entries = 0;
  for (TrackedNode* node : silent) {
    const bool has_room = node->puller().held().empty() ? ++entries <= kMaxEntriesOnStop
                                                        : ++backups <= kMaxBackupsOnStop;
    if (has_room) node->Save(tick);
  }
}

void NodeTracker::CloseOrphans(const LedgerTick& tick) {
  std::map<std::string, MonoTime> known = std::exchange(orphans_, {});
  if (cluster_.is_stale()) return;
  for (const NodeEntry* stored : tick.index.open()) {
    const auto found = nodes_.find(stored->name);
    const NodeObject* object = found != nodes_.end() ? &found->second.object() : nullptr;
    if (object != nullptr && stored->uid.starts_with(object->uid)) continue;
    const MonoTime seen_at = known.try_emplace(stored->uid, tick.now.mono).first->second;
    const WallTime replaced_at =
        object != nullptr ? cluster_.clock.FromApiServer(object->created_at) : kEpoch;
    const bool is_replaced = replaced_at > stored->life.since;
    if (!is_replaced && tick.now.mono - seen_at < kOrphanDelay) {
      orphans_[stored->uid] = seen_at;
      continue;
    }
    const WallTime until = is_replaced ? replaced_at - 1s : tick.WallTimeOf(seen_at);
    const TimeRange life{stored->life.since, std::max(stored->life.since, until)};
    writer_.put({stored->name, stored->uid, life, stored->can_run_agent}, std::nullopt);
  }
}

void NodeTracker::Pull(const LedgerTick& tick) {
  struct DuePull {
    BackupPuller::Urgency urgency;
    TrackedNode* node;
    BackupPuller::Terms terms;
  };
  const size_t share = kMaxHeldBytes / std::max<size_t>(nodes_.size(), 1);
  const bool is_over_limit = health_.held_backup_bytes > kMaxHeldBytes;
  std::vector<DuePull> due;
  size_t running = 0;
  size_t backups = 0;
  size_t bytes = 0;
  for (auto& [name, node] : nodes_) {
    BackupPuller& puller = node.puller();
    // After the cluster has grown, a backup that cannot be pulled anew must give way.
    if (is_over_limit && puller.held().bytes() > share &&
        (node.is_saved() || puller.has_failed())) {
      puller.Release();
    }
    running += puller.is_pulling() ? 1 : 0;
    backups += puller.held().empty() ? 0 : 1;
    bytes += puller.held().bytes();
    const BackupPuller::Terms terms{node.BackupSince(tick.index),
                                    cluster_.clock.OffsetOf(*node.node()),
                                    std::min(share / 8 * 7, kMaxNodeBackupBytes), share};
    const BackupPuller::Urgency urgency = puller.Due(terms, tick.now.mono);
    if (urgency != BackupPuller::Urgency::kNone) due.push_back({urgency, &node, terms});
  }
  health_.held_backups = backups;
  health_.held_backup_bytes = bytes;

  // With pulls that take under a second, this is three times what the tails need.
  const size_t max_running = std::clamp<size_t>(nodes_.size() / 20, 8, 256);
  std::ranges::shuffle(due, random_);
  std::ranges::sort(due, std::greater(), &DuePull::urgency);
  for (const DuePull& pull : due) {
    if (++running > max_running) break;
    pull.node->puller().Begin(agents_, pull.node->node(), pull.terms, tick.now);
  }
}

}  // namespace cristat::cluster
