#include "agent/cluster/ledger/ledger_index.h"

namespace cristat::cluster {

LedgerIndex::LedgerIndex(std::shared_ptr<const StoredLedger> stored) : stored_(std::move(stored)) {
  if (!stored_) return;
  const auto keep = [&](WallTime time) {
    kept_since_ = std::min(kept_since_.value_or(time), time);
  };
  for (const auto& entry : stored_->nodes) {
    by_name_[entry->name].push_back(entry.get());
    if (entry->is_open()) {
      open_.push_back(entry.get());
    } else if (stored_->since) {
      keep(std::max(entry->life.since, *stored_->since));
    }
    for (const Spans* spans :
         {&entry->event_spans, &entry->profile_spans, &entry->oom_kill_spans}) {
      if (!spans->empty()) keep(spans->ranges().front().since);
    }
  }
}

LedgerIndex::Entries LedgerIndex::Named(absl::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? Entries() : found->second;
}

const NodeEntry* LedgerIndex::Find(absl::string_view name, absl::string_view uid) const {
  for (const NodeEntry* entry : Named(name)) {
    if (entry->uid == uid) return entry;
  }
  return nullptr;
}

WallTime LedgerIndex::StoredUntil(absl::string_view name, absl::string_view except_uid) const {
  WallTime end = kEpoch;
  for (const NodeEntry* entry : Named(name)) {
    if (!entry->is_open() && entry->uid != except_uid) end = std::max(end, BackupEnd(*entry));
  }
  return end == kEpoch ? end : end + 1s;
}

}  // namespace cristat::cluster
