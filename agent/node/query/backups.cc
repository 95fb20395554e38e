#include "agent/node/query/backups.h"

#include <algorithm>

#include "agent/history/backup_fitting.h"
#include "agent/history/wire/query_limits.h"

namespace cristat::query {
namespace {

constexpr Duration kMaxBackup = 30 * 24h;

// Two replicas, and two more while they are replaced.
constexpr size_t kMaxTails = 4;
constexpr Duration kTailTimeout = 3min;

absl::StatusOr<Backup> ReadAtOnce(TimeRange range, history::Reader& reader, const Extent& extent) {
  history::BackupMaker maker(range.since, extent);
  if (absl::Status status = maker.ReadUntil(reader, range.until); !status.ok()) return status;
  return maker.Take(reader);
}

}  // namespace

absl::StatusOr<std::string> Backups::Answer(const v1::Query& query, history::Reader& reader,
                                            const Extent& extent) {
  const WallTime until = std::min(FromUnixSeconds(query.until()), extent.all.until);
  const TimeRange range{std::max(FromUnixSeconds(query.since()), until + 1s - kMaxBackup), until};
  if (range.empty()) return "";
  absl::StatusOr<Backup> backup;
  // A range that ends before the newest second will not be asked for again.
  if (range.until - range.since > kMaxTail || extent.all.until - until > kMaxWriteDelay) {
    backup = ReadAtOnce(range, reader, extent);
  } else {
    const MutexLock lock(mutex_);
    backup = ReadTail(range, reader, extent);
    if (!backup.ok()) tails_.clear();
  }
  if (!backup.ok()) return backup.status();
  return FitBackup(*backup, query.max_bytes() == 0
                                ? kMaxAnswerBytes
                                : std::min<size_t>(query.max_bytes(), kMaxAnswerBytes));
}

absl::StatusOr<Backup> Backups::ReadTail(TimeRange range, history::Reader& reader,
                                         const Extent& extent) {
  const MonoTime now = MonoNow();
  const Duration offset = reader.clock().OffsetAt(UINT64_MAX);
  const bool has_new_clock = std::exchange(clock_offset_, offset) != offset;
  std::erase_if(tails_, [&](const Tail& tail) {
    return has_new_clock || tail.maker.until() > extent.all.until ||
           now - tail.asked_at > kTailTimeout;
  });
  if (!tails_.empty() && tails_.front().maker.until() > range.until) {
    return ReadAtOnce(range, reader, extent);
  }
  std::vector<history::BackupMaker*> makers;
  for (Tail& tail : tails_) makers.push_back(&tail.maker);
  absl::Status status = history::BackupMaker::ReadTogether(makers, reader, range.until);
  if (!status.ok()) return status;

  const auto known =
      std::ranges::find(tails_, range.since, [](const Tail& tail) { return tail.maker.since(); });
  if (known != tails_.end()) {
    tails_.splice(tails_.begin(), tails_, known);
  } else {
    if (tails_.size() == kMaxTails) tails_.pop_back();
    status = tails_.emplace_front(range.since, extent).maker.ReadUntil(reader, range.until);
    if (!status.ok()) return status;
  }
  tails_.front().asked_at = now;
  return tails_.front().maker.Peek(reader);
}

}  // namespace cristat::query
