#include "agent/cluster/store/change.h"

#include "agent/cluster/store/span_limits.h"
#include "agent/cluster/store/tenancies.h"

namespace cristat::cluster::store {
namespace {

// What is stored has whole seconds, and a change must equal what it has become.
TimeRange AsStored(TimeRange range) {
  return {FromUnixSeconds(ToUnixSeconds(range.since)), FromUnixSeconds(ToUnixSeconds(range.until))};
}

Spans AsStored(const Spans& spans) {
  Spans stored;
  for (const TimeRange range : spans.ranges()) stored.Add(AsStored(range));
  return stored;
}

// Returns the seconds that the entry covers. What one namespace has lost stays a loss of its own.
// What any may have lost becomes a gap of the node, which concerns only those who ran there.
Spans TakeSpans(Backup& backup, Backup::Part part) {
  Spans spans = backup.RecordedSpans(part);
  if (const auto anyones = backup.losses.extract({"", part})) spans.Remove(anyones.mapped());
  return AsStored(spans);
}

// Replicas see a node leave at different times, which makes neither's backup the later.
bool IsLater(const BackupStamp& stamp, const BackupStamp& other, WallTime life_end) {
  return std::pair(stamp.last_item, std::min(stamp.last_covered, life_end)) >
         std::pair(other.last_item, std::min(other.last_covered, life_end));
}

void TakeBackup(const NodeRecord& from, NodeRecord& record, NodeEntry& entry) {
  record.stamp = from.stamp;
  record.backup = from.backup;
  entry.event_spans = from.entry->event_spans;
  entry.profile_spans = from.entry->profile_spans;
  entry.oom_kill_spans = from.entry->oom_kill_spans;
}

void ClearBackup(NodeRecord& record, NodeEntry& entry) {
  TakeBackup({std::make_shared<NodeEntry>()}, record, entry);
}

// The agent is back, so the time after its backup may have a kill after all.
void DropBackup(NodeRecord& record, NodeEntry& entry) {
  if (!entry.oom_kill_spans.empty()) {
    entry.no_kill_spans.Remove({entry.oom_kill_spans.Hull().until + 1s});
  }
  ClearBackup(record, entry);
}

std::shared_ptr<NodeEntry> Merged(const NodeEntry& entry, const NodeEntry& other,
                                  const Limits& limits) {
  auto merged = std::make_shared<NodeEntry>(entry);
  MergeEntry(other, *merged);
  Coarsen({merged.get()}, limits.max_entry_weight);
  return merged;
}

}  // namespace

void Change::Add(const Change& later, const Limits& limits) {
  const std::shared_ptr<NodeEntry> entry = Merged(*record.entry, *later.record.entry, limits);
  if (later.drops_backup && entry->is_open()) {
    drops_backup = true;
    DropBackup(record, *entry);
  }
  if (later.record.backup &&
      (!record.backup || IsLater(*later.record.stamp, *record.stamp, entry->life.until))) {
    drops_backup = false;
    TakeBackup(later.record, record, *entry);
  }
  record.entry = entry;
}

Change MakeChange(NodeEntry entry, std::optional<Backup> backup, size_t max_backup_bytes,
                  const Limits& limits) {
  entry.life = {AsStored(entry.life).since,
                entry.is_open() ? entry.life.until : AsStored(entry.life).until};
  for (Tenancy& tenancy : entry.tenancies) tenancy.spans = AsStored(tenancy.spans);
  entry.tenancy_spans = AsStored(entry.tenancy_spans);
  entry.no_kill_spans = AsStored(entry.no_kill_spans);
  NodeEntry bare{entry.name, entry.uid, entry.life, entry.can_run_agent};
  NodeRecord record;
  if (backup) {
    BackupStamp& stamp = record.stamp.emplace();
    bare.event_spans = TakeSpans(*backup, Backup::Part::kEvents);
    bare.profile_spans = TakeSpans(*backup, Backup::Part::kProfiles);
    bare.oom_kill_spans = TakeSpans(*backup, Backup::Part::kOomKills);
    for (const Spans* spans : {&bare.event_spans, &bare.profile_spans, &bare.oom_kill_spans}) {
      if (!spans->empty()) stamp.last_covered = std::max(stamp.last_covered, spans->Hull().until);
    }
    for (Event& event : backup->events) {
      event.node = entry.name;
      stamp.last_item = std::max(stamp.last_item, event.time);
    }
    for (const auto& [key, profile] : backup->profiles) {
      stamp.last_item = std::max(stamp.last_item, profile.Range().until);
    }
    stamp.last_item = AsStored(TimeRange{stamp.last_item}).since;
    record.backup = std::make_shared<PackedBackup>(Pack(*backup, {}, max_backup_bytes));
  }
  record.entry = Merged(bare, entry, limits);
  return {std::move(record)};
}

std::optional<NodeRecord> Resolve(const Change& change, const Contents& contents,
                                  const Limits& limits) {
  const NodeRecord& put = change.record;
  const auto found = contents.nodes.find(put.entry->uid);
  if (found == contents.nodes.end()) {
    if (put.entry->is_open() || put.entry->life.since > contents.forgotten_until) return put;
    // It may be one whose name was dropped. A gap is better than counting its backup twice.
    return NodeRecord{WithoutBackup(*put.entry), put.stamp};
  }
  const NodeRecord& stored = found->second;
  if (stored.entry->has_merged_tenancies) return std::nullopt;

  NodeRecord record = stored;
  const std::shared_ptr<NodeEntry> entry = Merged(*stored.entry, *put.entry, limits);
  const bool closes = stored.entry->is_open() && !entry->is_open();
  if (closes && !stored.backup) ClearBackup(record, *entry);
  if (change.drops_backup && entry->is_open()) DropBackup(record, *entry);
  // A final backup can be replaced until its round ends, since no part has any of it before.
  const auto final = contents.finals.find(entry->uid);
  const bool may_replace = stored.entry->is_open() || (final != contents.finals.end() &&
                                                       final->second.sequence > contents.round_end);
  // A held backup may have been cut for room, so a final one that is as late takes its place.
  if (put.backup &&
      (!record.stamp ||
       (may_replace && (closes ? !IsLater(*record.stamp, *put.stamp, entry->life.until)
                               : IsLater(*put.stamp, *record.stamp, entry->life.until))))) {
    TakeBackup(put, record, *entry);
  }
  if (*entry == *stored.entry && record.stamp == stored.stamp) return std::nullopt;
  record.entry = entry;
  return record;
}

size_t WeightOf(const NodeRecord& record) {
  return WeightOf(*record.entry) + (record.backup ? record.backup->size() : 0);
}

}  // namespace cristat::cluster::store
