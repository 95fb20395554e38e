#include "agent/cluster/archive/file_writer.h"

#include <random>

#include "agent/history/recording.h"

namespace cristat::cluster::archive {
namespace {

constexpr Duration kListingInterval = 10s;
constexpr Duration kWriteRetryDelay = 10s;

// A batch waits until no part has come for the first of these, or at most for the second.
constexpr Duration kQuietTime = 1s;
constexpr Duration kMaxBatchAge = 30s;
constexpr Duration kStandbyBatchAge = 20s;

// However many warnings there are, each kind gets only so many files that are not full.
constexpr Duration kSmallFileInterval = 1min;
constexpr Duration kSmallFileBurst = 5 * kSmallFileInterval;

// Includes a guess at the part's bookkeeping, so that parts without blocks count too.
size_t MemoryOf(const Part& part) {
  size_t bytes = 512 + part.bytes.size() + part.namespaces.size() * sizeof(uint32_t);
  for (const BlockEntry& block : part.blocks) {
    bytes += sizeof block + block.gaps.ranges().size() * sizeof(TimeRange);
  }
  return bytes;
}

}  // namespace

FileWriter::FileWriter(const std::string& folder, ArchiveLimits limits, Catalog& catalog)
    : limits_(limits),
      id_(std::random_device()()),
      catalog_(catalog),
      volume_(folder),
      small_files_{RateLimit(kSmallFileBurst), RateLimit(kSmallFileBurst)} {}

void FileWriter::Add(Part part, MonoTime now) {
  const auto shared = std::make_shared<const Part>(std::move(part));
  const MutexLock lock(mutex_);
  queued_bytes_ += MemoryOf(*shared);
  queue_.insert({shared->node, {shared, now}});
}

Spans FileWriter::SpansOf(const std::string& node, Kind kind) const {
  const MutexLock lock(mutex_);  // A part enters the catalog before it leaves the queue.
  Spans spans = catalog_.SpansOf(node, kind);
  for (auto [entry, end] = queue_.equal_range(node); entry != end; ++entry) {
    if (entry->second.part->kind == kind) spans.Add(entry->second.part->span);
  }
  return spans;
}

size_t FileWriter::queued_bytes() const {
  const MutexLock lock(mutex_);
  return queued_bytes_;
}

bool FileWriter::IsStandby(WallTime now) const {
  const std::optional<FileName> newest = catalog_.NewestFile(now + 1min);
  return newest && newest->writer != id_ && now - newest->written_at < kSummaryStep + 1min;
}

void FileWriter::Step(Instant now, bool trusts_clock) {
  const auto is_due = [&](Kind kind) { return trusts_clock && IsDue(kind, now); };
  // Another replica may just have written the same.
  const bool lists = now.mono >= next_listing_ || std::ranges::any_of(kKinds, is_due);
  if (lists) {
    next_listing_ = now.mono + kListingInterval;
    if (!scanner_.ListFolders(now.wall)) {
      retry_at_ = next_listing_;
      return;
    }
  }
  scanner_.ReadFolders(now.wall);
  for (const Kind kind : {kSeconds, kSummaries}) {
    if (is_due(kind)) Flush(kind, now);
  }
  if (lists && trusts_clock) RemoveOldest(now.wall);
}

void FileWriter::Finish(Instant now) {
  if (queued_bytes() == 0) return;
  if (scanner_.ListFolders(now.wall)) scanner_.ReadFolders(now.wall);
  for (const Kind kind : {kSeconds, kSummaries}) Flush(kind, now);
}

bool FileWriter::IsDue(Kind kind, Instant now) const {
  const bool is_standby = IsStandby(now.wall);
  const MutexLock lock(mutex_);
  std::optional<MonoTime> first;
  MonoTime last;
  for (const auto& [node, queued] : queue_) {
    if (queued.part->kind != kind) continue;
    first = std::min(first.value_or(queued.added_at), queued.added_at);
    last = std::max(last, queued.added_at);
  }
  if (!first || now.mono < retry_at_) return false;
  if (queued_bytes_ >= kBatchBytes) return true;
  const Duration age = now.mono - *first;
  return small_files_[kind].Allows(kSmallFileInterval, now.mono) &&
         (is_standby ? age >= kStandbyBatchAge
                     : age >= kMaxBatchAge || now.mono - last >= kQuietTime);
}

void FileWriter::Flush(Kind kind, Instant now) {
  // A file expires as a whole, so old parts do not share one with new ones.
  std::map<WallTime, SharedParts, std::greater<>> days;
  SharedParts duplicates;
  {
    const MutexLock lock(mutex_);
    for (const auto& [node, queued] : queue_) {
      if (queued.part->kind != kind) continue;
      Spans missing(queued.part->span);
      missing.Remove(catalog_.SpansOf(node, kind));
      (missing.empty() ? duplicates : days[Floor(queued.part->span.until, 24h)])
          .push_back(queued.part);
    }
  }
  Dequeue(duplicates);
  for (const auto& [day, parts] : days) {
    const FileName name{Floor(now.wall, 1s), id_, ++serial_, kind};
    const absl::StatusOr<uint64_t> bytes = volume_.Write(name, parts);
    if (!ReportIfFailed(bytes.status())) {
      ++failed_writes;
      retry_at_ = now.mono + kWriteRetryDelay;
      return;
    }
    written_bytes += *bytes;
    std::vector<const Part*> written;
    for (const auto& part : parts) written.push_back(part.get());
    catalog_.AddFile(name, *bytes, written);
    Dequeue(parts);
  }
  if (!days.empty() && small_files_[kind].Allows(kSmallFileInterval, now.mono)) {
    small_files_[kind].Charge(kSmallFileInterval, now.mono);
  }
}

void FileWriter::Dequeue(const SharedParts& parts) {
  const MutexLock lock(mutex_);
  for (const auto& part : parts) {
    auto entry = queue_.lower_bound(part->node);
    while (entry->second.part != part) ++entry;
    queue_.erase(entry);
    queued_bytes_ -= MemoryOf(*part);
  }
}

void FileWriter::RemoveOldest(WallTime now) {
  if (catalog_.complete_since() != kEpoch) return;
  // So the default size suits a small claim too. The rest is for the filesystem and the next batch.
  const uint64_t room = volume_.FindCapacity().value_or(UINT64_MAX) / 5 * 4;
  std::vector<FileName> removed;
  const MonoTime deadline = MonoNow() + 2s;
  for (const FileName& name :
       catalog_.ChooseToRemove(now - limits_.retention, std::min(limits_.max_bytes, room))) {
    if (!ReportIfFailed(volume_.Remove(name))) break;
    removed.push_back(name);
    if (MonoNow() > deadline) break;
  }
  catalog_.Expire(removed);
}

}  // namespace cristat::cluster::archive
