#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "agent/cluster/agents/suits_agent.h"
#include "agent/cluster/ledger/backup_puller.h"
#include "agent/cluster/ledger/ledger_index.h"
#include "agent/cluster/ledger/live_node.h"

namespace cristat::cluster {

// Store::Put and Store::DropBackup.
struct LedgerWriter {
  std::function<void(NodeEntry, std::optional<Backup>)> put;
  std::function<void(const std::string& uid)> drop_backup;
};

// What one tick of the ledger goes by.
struct LedgerTick {
  Instant now;  // Its wall time is a whole second of the cluster's clock.
  const Cluster& cluster;
  const LedgerIndex& index;
  const LedgerWriter& writer;

  WallTime WallTimeOf(MonoTime time) const { return Floor(now.wall - (now.mono - time), 1s); }
};

// Follows one Node object and its agent, and writes its entry. NodeTracker calls it on the ledger's
// thread, and decides which writes can be afforded.
//
// An entry that is closed stays so. If the object lives on, as when the node has lost its disk, its
// next entry has the UID with "/1", "/2" and so on, which replicas arrive at by themselves.
class TrackedNode {
 public:
  // `is_new` says that the node has joined while this replica was watching.
  TrackedNode(std::shared_ptr<Node> node, std::shared_ptr<const NodeObject> object, bool is_new,
              MonoTime now);

  const NodeObject& object() const { return *object_; }
  const std::shared_ptr<Node>& node() const { return node_; }
  BackupPuller& puller() { return puller_; }
  const BackupPuller& puller() const { return puller_; }
  bool is_reporting() const { return reporting_since_.has_value(); }
  bool is_down() const { return down_since_.has_value(); }
  bool has_left() const { return left_at_.has_value(); }
  bool is_saved() const { return is_saved_; }
  Duration Silence(MonoTime now) const { return now - heard_at_.value_or(tracked_at_); }

  // Takes in the state of the object, the agent and the stored entry. Writes nothing.
  void Observe(const LedgerTick& tick);

  // Returns the outcome of a pull that has just ended.
  std::optional<absl::Status> Poll(const LedgerTick& tick, absl::BitGenRef random);

  WallTime BackupSince(const LedgerIndex& index) const;
  LiveNode View(const LedgerTick& tick) const;

  // Opens the entry if the store lacks it, and removes the stored backup of an agent that is back.
  void Reconcile(const LedgerTick& tick);

  // Stores who ran in the new holes of the node's recording, if `may_write` agrees. It is not asked
  // about the time before a new node's agent started.
  void NoteHoles(const LedgerTick& tick, absl::FunctionRef<bool()> may_write);

  // Hands the held backup to the store, with who has run here so far.
  void Save(const LedgerTick& tick);

  // Returns whether the node has left, but its agent may still give its last seconds.
  bool AwaitsLastPull(const LedgerTick& tick) const;

  void Close(const LedgerTick& tick);

 private:
  void ObserveAgent(const LedgerTick& tick);
  void ObserveReadiness(const LedgerTick& tick);
  void AdoptNewerEntry(const LedgerIndex& index);
  void BeginEntry(int ordinal, WallTime since);
  void CloseLostRecording(const LedgerTick& tick);

  const NodeEntry* Stored(const LedgerIndex& index) const;
  NodeEntry Entry(const LedgerTick& tick) const;
  TimeRange Life(const LedgerTick& tick) const;
  bool CanRunAgent() const { return heard_at_ || SuitsAgent(*object_); }
  HeldBackup HeldWithLoss() const;
  void ObserveLoss(const LedgerTick& tick);
  Spans DeathNoticeSpan(const HeldBackup& held) const;
  Spans DownSpans(const LedgerTick& tick, const HeldBackup& held, bool has_ended) const;
  void HandOver(const LedgerTick& tick, NodeEntry entry, const HeldBackup& backup) const;

  const std::shared_ptr<Node> node_;
  std::shared_ptr<const NodeObject> object_;
  const bool is_new_;
  const MonoTime tracked_at_;
  std::optional<MonoTime> left_at_;

  int ordinal_ = 0;                         // Of the entry, among those of the object.
  std::string uid_;                         // Of the entry.
  std::optional<WallTime> since_;           // Set for all entries but the first.
  std::optional<MonoTime> opened_at_;       // When the entry was last put for being absent.
  std::optional<MonoTime> seen_closed_at_;  // While the object was still there.

  std::optional<MonoTime> heard_at_;
  std::optional<MonoTime> reporting_since_;
  std::optional<MonoTime> up_since_;  // Absent while the node is known not to be ready.
  std::optional<MonoTime> seen_up_at_;
  // Since when the node has been dead, or starting and without its agent.
  std::optional<MonoTime> down_since_;

  BackupPuller puller_;
  // What was held of a recording that the agent no longer has. May be empty if the store has it.
  std::optional<HeldBackup> lost_recording_;
  bool is_saved_ = false;
  std::shared_ptr<const std::vector<Event>> lost_exits_;
  bool has_new_pull_ = false;
  WallTime holes_noted_until_;
};

}  // namespace cristat::cluster
