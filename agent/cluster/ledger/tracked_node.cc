#include "agent/cluster/ledger/tracked_node.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "agent/cluster/ledger/tenancies.h"

namespace cristat::cluster {
namespace {

// An agent reports each second.
constexpr Duration kMaxReportDelay = 4s;

// A node that has become ready has this long to pull the agent's image and start it.
constexpr Duration kMaxAgentStart = 3min;

// Kubernetes marks a dead node as not ready within this time. A node that is drained also loses its
// agent up to about so long before its other pods.
constexpr Duration kMaxDeathNotice = 90s;

constexpr Duration kLastPullTimeout = 10s;

// Another replica's watch may be this far ahead of this one's.
constexpr Duration kMaxWatchLag = 30s;

// Bounds the entries that a node can cause by saying again and again that its disk is new.
constexpr int kMaxLostRecordings = 16;

// A history's spans may end a little apart from the backup's.
constexpr Duration kHoleMargin = 10s;

}  // namespace

TrackedNode::TrackedNode(std::shared_ptr<Node> node, std::shared_ptr<const NodeObject> object,
                         bool is_new, MonoTime now)
    : node_(std::move(node)),
      object_(std::move(object)),
      is_new_(is_new),
      tracked_at_(now),
      uid_(object_->uid) {
  if (is_new && CanRunAgent()) down_since_ = now - kMaxWatchLag;
}

void TrackedNode::Observe(const LedgerTick& tick) {
  std::shared_ptr<const NodeObject> latest = node_->object();
  if (latest && latest->uid == object_->uid) {
    object_ = std::move(latest);
    left_at_.reset();
  } else if (!left_at_) {
    left_at_ = tick.now.mono;
  }
  ObserveAgent(tick);
  ObserveReadiness(tick);
  AdoptNewerEntry(tick.index);
  ObserveLoss(tick);
}

HeldBackup TrackedNode::HeldWithLoss() const {
  HeldBackup held = puller_.held();
  held.lost_exits = lost_exits_;
  return held;
}

// A dead node's pods are given up minutes after its backup was stored, and the directory may forget
// them before the node is deleted.
void TrackedNode::ObserveLoss(const LedgerTick& tick) {
  const std::optional<MonoTime> noticed_at = down_since_ && !up_since_ ? down_since_ : left_at_;
  if (is_reporting() || !heard_at_ || !noticed_at) return lost_exits_.reset();
  // The agent's last report says when the node died, unless the agent had been down before.
  const bool died_with_agent = *noticed_at - *heard_at_ <= kMaxDeathNotice;
  const WallTime lost_at =
      std::min(tick.WallTimeOf(died_with_agent ? *heard_at_ : *noticed_at), Life(tick).until);
  std::vector<Event> exits =
      tick.cluster.directory.LostWithNode(object_->name, lost_at, has_left());
  std::erase_if(exits, [this](const Event& exit) {
    return lost_exits_ && std::ranges::any_of(*lost_exits_, [&](const Event& known) {
             return known.pod_uid == exit.pod_uid && known.container == exit.container;
           });
  });
  if (exits.empty()) return;
  if (lost_exits_) exits.insert(exits.begin(), lost_exits_->begin(), lost_exits_->end());
  lost_exits_ = std::make_shared<const std::vector<Event>>(std::move(exits));
  is_saved_ = false;
}

void TrackedNode::ObserveAgent(const LedgerTick& tick) {
  const std::optional<MonoTime> pushed_at = node_->pushed_at();
  if (!pushed_at || tick.now.mono - *pushed_at > kMaxReportDelay) {
    reporting_since_.reset();
    return puller_.OnSilence();
  }
  heard_at_ = pushed_at;
  if (!reporting_since_) reporting_since_ = tick.now.mono;
  puller_.OnReport(node_->news(), tick.WallTimeOf(*pushed_at));
}

void TrackedNode::ObserveReadiness(const LedgerTick& tick) {
  const MonoTime now = tick.now.mono;
  if (!object_->is_ready && object_->readiness_changed_at != kEpoch) {
    up_since_.reset();
    if (down_since_) return;
    // A kubelet may have set that time, by a wrong clock.
    down_since_ =
        tick.now.MonoTimeOf(tick.cluster.clock.FromApiServer(object_->readiness_changed_at));
    down_since_ = std::max(down_since_, seen_up_at_);
    return;
  }
  seen_up_at_ = now;
  if (!up_since_) up_since_ = now;
  const bool has_agent = reporting_since_ && now - *reporting_since_ > 3 * kMaxWriteDelay;
  if (has_agent || !CanRunAgent() || now - *up_since_ > kMaxAgentStart) down_since_.reset();
}

void TrackedNode::AdoptNewerEntry(const LedgerIndex& index) {
  for (const NodeEntry* entry : index.Named(object_->name)) {
    absl::string_view suffix = entry->uid;
    int ordinal = 0;
    if (!absl::ConsumePrefix(&suffix, object_->uid) || !absl::ConsumePrefix(&suffix, "/") ||
        !absl::SimpleAtoi(suffix, &ordinal) || ordinal <= ordinal_ || ordinal == INT_MAX) {
      continue;
    }
    BeginEntry(ordinal, entry->life.since);
    if (puller_.held().PulledUntil() < entry->life.since) puller_.Release();
  }
}

void TrackedNode::BeginEntry(int ordinal, WallTime since) {
  ordinal_ = ordinal;
  uid_ = absl::StrCat(object_->uid, "/", ordinal);
  since_ = since;
  opened_at_ = seen_closed_at_ = std::nullopt;
  lost_recording_.reset();
  is_saved_ = false;
}

std::optional<absl::Status> TrackedNode::Poll(const LedgerTick& tick, absl::BitGenRef random) {
  if (!puller_.is_pulling()) return std::nullopt;
  HeldBackup before = puller_.held();
  std::optional<absl::Status> status = puller_.Poll(!is_reporting(), tick.now.mono, random);
  if (!status || !status->ok()) return status;
  has_new_pull_ = true;
  if (!has_left()) is_saved_ = false;
  const NodeEntry* stored = Stored(tick.index);
  const WallTime saved_until =
      std::max(before.PulledUntil(), stored != nullptr ? BackupEnd(*stored) : kEpoch);
  const WallTime recorded_since = puller_.held().tail->recorded.since;
  if (saved_until != kEpoch && recorded_since > std::max(saved_until, Life(tick).since) &&
      recorded_since <= tick.now.wall + kMaxReportDelay && ordinal_ < kMaxLostRecordings) {
    if (!lost_recording_) lost_recording_ = std::move(before);
  } else if (up_since_) {
    down_since_.reset();
  }
  return status;
}

const NodeEntry* TrackedNode::Stored(const LedgerIndex& index) const {
  return index.Find(object_->name, uid_);
}

WallTime TrackedNode::BackupSince(const LedgerIndex& index) const {
  return index.StoredUntil(object_->name, uid_);
}

TimeRange TrackedNode::Life(const LedgerTick& tick) const {
  TimeRange life{since_ ? *since_ : tick.cluster.clock.FromApiServer(object_->created_at)};
  if (left_at_) life.until = std::max(life.since, tick.WallTimeOf(*left_at_));
  return life;
}

NodeEntry TrackedNode::Entry(const LedgerTick& tick) const {
  return {object_->name, uid_, {Life(tick).since}, CanRunAgent()};
}

// Only a replica that heard the agent's last report knows whether a warning is missing.
Spans TrackedNode::DeathNoticeSpan(const HeldBackup& held) const {
  const WallTime kills_until = LastSecond(held.Covered().oom_kills);
  if (kills_until == kEpoch || puller_.lacks_warning()) return {};
  return Spans({kills_until + 1s, kills_until + kMaxDeathNotice});
}

// While the node is ready, the silence of its agent may hide a kill from the first second on.
Spans TrackedNode::DownSpans(const LedgerTick& tick, const HeldBackup& held, bool has_ended) const {
  if (!down_since_ && !has_ended) return {};
  Spans spans = DeathNoticeSpan(held);
  if (!down_since_) return spans;
  const NodeEntry* stored = Stored(tick.index);
  const WallTime kills_until = std::max(LastSecond(held.Covered().oom_kills),
                                        stored != nullptr ? BackupEnd(*stored) : kEpoch);
  spans.Add({std::max(kills_until + 1s, tick.WallTimeOf(*down_since_))});
  return spans;
}

LiveNode TrackedNode::View(const LedgerTick& tick) const {
  return {object_, Life(tick), CanRunAgent(), HeldWithLoss(),
          DownSpans(tick, puller_.held(), has_left())};
}

void TrackedNode::HandOver(const LedgerTick& tick, NodeEntry entry,
                           const HeldBackup& backup) const {
  const Directory& directory = tick.cluster.directory;
  const TimeRange so_far = entry.life.Within({kEpoch, tick.now.wall});
  const HeldBackup held = backup.From(BackupSince(tick.index));
  entry.no_kill_spans = DownSpans(tick, held, !entry.is_open());
  entry.no_kill_spans.Add(held.Covered().no_kills);
  entry.no_kill_spans = entry.no_kill_spans.Within(so_far);
  // It is stored ahead of time, for the replica that will see the node go.
  if (!is_reporting()) entry.no_kill_spans.Add(DeathNoticeSpan(held).Within(entry.life));
  AddTenancies(directory.PlacementsOn(entry.name, so_far),
               directory.KnownSpans(entry.name).Within(so_far), entry);
  if (held.empty()) return tick.writer.put(std::move(entry), std::nullopt);
  Backup unpacked = held.Unpack(entry.name, directory);
  Spans forgotten = Without(unpacked.profile_spans.Within(so_far), entry.tenancy_spans);
  if (const NodeEntry* stored = Stored(tick.index)) forgotten.Remove(stored->tenancy_spans);
  AddTenancies(unpacked, forgotten, entry);
  tick.writer.put(std::move(entry), std::move(unpacked));
}

void TrackedNode::CloseLostRecording(const LedgerTick& tick) {
  const WallTime recorded_since = puller_.held().tail->recorded.since;
  NodeEntry entry = Entry(tick);
  entry.life.until = recorded_since - 1s;
  HandOver(tick, std::move(entry), *lost_recording_);
  BeginEntry(ordinal_ + 1, recorded_since);
  puller_.Release();  // Its base may be of the lost recording.
}

void TrackedNode::Reconcile(const LedgerTick& tick) {
  const MonoTime now = tick.now.mono;
  if (lost_recording_ && !puller_.held().empty()) CloseLostRecording(tick);
  if (has_left()) return;
  const NodeEntry* stored = Stored(tick.index);
  if (stored == nullptr) {
    if (opened_at_ && now - *opened_at_ < 1min) return;
    opened_at_ = now;
    tick.writer.put(Entry(tick), std::nullopt);
  } else if (!stored->is_open()) {
    if (!seen_closed_at_ || tick.cluster.is_stale()) seen_closed_at_ = now;
    if (now - *seen_closed_at_ > kMaxWatchLag) BeginEntry(ordinal_ + 1, stored->life.until + 1s);
  } else if (is_reporting() && !is_saved_ && BackupEnd(*stored) != kEpoch &&
             puller_.held().PulledUntil() > BackupEnd(*stored)) {
    tick.writer.drop_backup(uid_);
  }
}

void TrackedNode::NoteHoles(const LedgerTick& tick, absl::FunctionRef<bool()> may_write) {
  if (!std::exchange(has_new_pull_, false)) return;
  NodeEntry entry = Entry(tick);
  const Directory& directory = tick.cluster.directory;
  const WallTime since = std::exchange(holes_noted_until_, puller_.held().PulledUntil());
  Spans holes =
      puller_.held().Covered().no_kills.Within({std::max(since, entry.life.since), tick.now.wall});
  if (holes.empty()) return;
  const Spans known = directory.KnownSpans(entry.name).Within({entry.life.since, tick.now.wall});
  holes = Intersection(holes, known);
  if (const NodeEntry* stored = Stored(tick.index)) holes.Remove(stored->tenancy_spans);
  if (holes.empty() || !((is_new_ && since == kEpoch) || may_write())) return;
  Spans wanted;
  for (const TimeRange hole : holes.ranges()) {
    wanted.Add(known.Within({hole.since - kHoleMargin, hole.until + kHoleMargin}));
  }
  AddTenancies(directory.PlacementsOn(entry.name, wanted.Hull()), wanted, entry);
  tick.writer.put(std::move(entry), std::nullopt);
}

void TrackedNode::Save(const LedgerTick& tick) {
  HandOver(tick, Entry(tick), HeldWithLoss());
  is_saved_ = true;
}

bool TrackedNode::AwaitsLastPull(const LedgerTick& tick) const {
  return left_at_ && tick.now.mono - *left_at_ < kLastPullTimeout && is_reporting() &&
         node_->news().backup_version != 0 && !node_->object() &&
         puller_.held().PulledUntil() < Life(tick).until;
}

void TrackedNode::Close(const LedgerTick& tick) {
  NodeEntry entry = Entry(tick);
  entry.life = Life(tick);
  // The next object of the name may have been created before this replica saw the old one go.
  if (const std::shared_ptr<const NodeObject> next = node_->object()) {
    const WallTime until = tick.cluster.clock.FromApiServer(next->created_at) - 1s;
    entry.life.until = std::clamp(until, entry.life.since, entry.life.until);
  }
  HandOver(tick, std::move(entry), HeldWithLoss());
}

}  // namespace cristat::cluster
