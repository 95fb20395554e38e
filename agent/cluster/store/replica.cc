#include "agent/cluster/store/replica.h"

#include "absl/strings/str_cat.h"
#include "agent/cluster/store/stored_backups.h"

namespace cristat::cluster::store {
namespace {

constexpr size_t kMinPendingBackupBytes = 2 << 10;
constexpr size_t kMaxPendingLosses = 32;
constexpr Duration kMaxLedgerAge = 10min;  // An entry may show for this long after it has expired.

// Returns what of `before` is gone, though no replica ever deletes an object, or "".
std::string FindDeletion(const Contents& before, const Contents& after) {
  for (const auto& [name, stored] : before.objects) {
    if (stored->object && !stored->object->is_emptied && !after.objects.contains(name)) {
      return absl::StrCat("its object ", name, " was deleted");
    }
  }
  return after.last_page < before.last_page ? "its latest objects are lost" : "";
}

}  // namespace

void Replica::Put(NodeEntry entry, std::optional<Backup> backup, WallTime now) {
  // When many nodes leave at once, or nothing can be written, each gets less of what is left.
  const size_t free = limits_.max_pending_bytes - pending_bytes();
  const size_t max_bytes = free > limits_.max_pending_bytes / 2
                               ? limits_.max_packed_backup_bytes
                               : std::max(free / 256, kMinPendingBackupBytes);
  const Change change = MakeChange(std::move(entry), std::move(backup), max_bytes, limits_);
  const MutexLock lock(mutex_);
  if (!first_put_at_) first_put_at_ = Floor(now, 1s);
  Add(change);
}

void Replica::DropBackup(const std::string& node_uid) {
  const MutexLock lock(mutex_);
  std::shared_ptr<const NodeEntry> entry;
  if (const auto pending = pending_.find(node_uid); pending != pending_.end()) {
    entry = pending->second.change.record.entry;
  } else if (const auto stored = contents_->nodes.find(node_uid);
             stored != contents_->nodes.end() && stored->second.stamp) {
    entry = stored->second.entry;
  }
  if (!entry) return;
  Add({.record = {std::make_shared<NodeEntry>(
           NodeEntry{entry->name, entry->uid, entry->life, entry->can_run_agent})},
       .drops_backup = true});
}

void Replica::Add(const Change& change) {
  const auto [at, is_new] = pending_.try_emplace(change.record.entry->uid, Pending{change});
  Pending& pending = at->second;
  if (!is_new) {
    pending_bytes_ -= WeightOf(pending.change.record);
    pending.change.Add(change, limits_);
  }
  pending.record = Resolve(pending.change, *contents_, limits_);
  // An older change stays until the next Load even if it now does nothing, since a write of what it
  // was may be on its way.
  if (is_new && !pending.record) {
    pending_.erase(at);
    return;
  }
  pending_bytes_ += WeightOf(pending.change.record);
  while (pending_bytes_ > limits_.max_pending_bytes) EvictOldest();
  ledger_ = nullptr;
}

void Replica::EvictOldest() {
  const auto oldest = std::ranges::min_element(pending_, {}, [](const auto& pending) {
    const NodeRecord& record = pending.second.change.record;
    return std::pair(record.entry->life.until, !record.backup);
  });
  NodeRecord& record = oldest->second.change.record;
  if (!record.entry->is_open() || !record.entry->tenancies.empty()) {
    // Nothing else will say that the node was there, or had a gap.
    Spans lost(record.entry->life);
    if (record.entry->is_open()) lost = record.entry->tenancy_spans;
    pending_losses_.Add({}, {lost, lost, lost});
    pending_losses_.Shrink(kEpoch, kMaxPendingLosses);
  }
  pending_bytes_ -= WeightOf(record);
  pending_.erase(oldest);
}

bool Replica::HasNews() const {
  return !pending_losses_.by_key.empty() || std::ranges::any_of(pending_, [](const auto& pending) {
    return pending.second.record.has_value();
  });
}

void Replica::Flush(Duration timeout) {
  const MonoTime deadline = MonoNow() + timeout;
  const MutexLock lock(mutex_);
  while (HasNews() && MonoNow() < deadline) loaded_.WaitUntil(mutex_, deadline);
}

void Replica::AwaitLoad() {
  const MutexLock lock(mutex_);
  awaits_load_ = true;
}

void Replica::Load(StoredObjects objects, WallTime now) {
  const auto loaded = std::make_shared<const Contents>(std::move(objects), Floor(now, 1s));
  const std::string deletion = FindDeletion(*contents(), *loaded);
  const MutexLock lock(mutex_);
  contents_ = loaded;
  awaits_load_ = false;
  unread_ = {};
  if (!deletion.empty()) pending_losses_.Add(TotalLoss(Floor(now, 1s)));
  if (damage_.empty()) damage_ = deletion.empty() ? loaded->damage : deletion;
  pending_losses_.Shrink(now - kRetention, kMaxPendingLosses);
  if (loaded->losses.Covers(pending_losses_)) pending_losses_ = {};
  for (auto at = pending_.begin(); at != pending_.end();) {
    Pending& pending = at->second;
    pending.record = Resolve(pending.change, *loaded, limits_);
    if (!pending.record) pending_bytes_ -= WeightOf(pending.change.record);
    at = pending.record ? std::next(at) : pending_.erase(at);
  }
  ledger_ = nullptr;
  loaded_.NotifyAll();
}

void Replica::FailToLoad(WallTime now) {
  const MutexLock lock(mutex_);
  if (std::exchange(awaits_load_, false)) unread_ = TotalLoss(Floor(now, 1s));
}

absl::StatusOr<std::optional<Write>> Replica::Plan(bool takes_news, size_t turn,
                                                   WallTime now) const {
  now = Floor(now, 1s);
  News news;
  std::shared_ptr<const Contents> contents;
  WallTime since;
  {
    const MutexLock lock(mutex_);
    contents = contents_;
    since = first_put_at_.value_or(now);
    if (takes_news) news.losses = pending_losses_;
    for (const auto& [uid, pending] : pending_) {
      if (takes_news && pending.record) news.records.push_back(*pending.record);
    }
  }
  return Planner(*contents, limits_, now, since).Plan(news, turn);
}

std::string Replica::TakeDamage() {
  const MutexLock lock(mutex_);
  return std::exchange(damage_, "");
}

std::shared_ptr<const Contents> Replica::contents() const {
  const MutexLock lock(mutex_);
  return contents_;
}

size_t Replica::pending_bytes() const {
  const MutexLock lock(mutex_);
  return pending_bytes_;
}

std::vector<const NodeRecord*> Replica::Nodes() const {
  std::vector<const NodeRecord*> nodes;
  for (const auto& [uid, record] : contents_->nodes) {
    const auto pending = pending_.find(uid);
    if (pending == pending_.end() || !pending->second.record) nodes.push_back(&record);
  }
  for (const auto& [uid, pending] : pending_) {
    if (pending.record) nodes.push_back(&*pending.record);
  }
  return nodes;
}

absl::StatusOr<std::shared_ptr<const StoredLedger>> Replica::Ledger(WallTime now) const {
  const MutexLock lock(mutex_);
  if (awaits_load_) return absl::UnavailableError("the store has not been read yet");
  if (ledger_ && std::chrono::abs(now - ledger_made_at_) < kMaxLedgerAge) return ledger_;
  const WallTime oldest = Floor(now, 1s) - kRetention;
  StoredLedger ledger{contents_->since ? contents_->since : first_put_at_, contents_->nameless};
  if (ledger.since) ledger.since = std::max(*ledger.since, oldest);
  Losses losses = contents_->losses;
  for (const Losses* more : {&contents_->unreadable, &unread_, &pending_losses_}) losses.Add(*more);
  const std::vector<const NodeRecord*> nodes = Nodes();
  for (const NodeRecord* node : nodes) {
    ledger.nodes.push_back(node->entry);
    if (node->backup) losses.Add(node->backup->losses);
  }
  ledger.forgotten_until = std::max(contents_->forgotten_until, oldest);
  ledger.backups = std::make_shared<StoredBackups>(*contents_, nodes, oldest);
  std::erase_if(ledger.nodes, [&](const auto& entry) { return entry->life.until < oldest; });
  losses.AddGapsTo(ledger);
  for (std::vector<Gap>* gaps : {&ledger.lost_events, &ledger.lost_profiles}) {
    std::erase_if(*gaps, [&](const Gap& gap) { return gap.span.until < oldest; });
  }
  ledger_made_at_ = now;
  return ledger_ = std::make_shared<StoredLedger>(std::move(ledger));
}

}  // namespace cristat::cluster::store
