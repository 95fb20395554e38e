#include "agent/cluster/archive/scanner.h"

#include <algorithm>

#include "agent/base/problems.h"

namespace cristat::cluster::archive {
namespace {

// A younger file that is cut short may still be on its way from another replica.
constexpr Duration kMaxWriteTime = 1min;

// A mount may show another replica's files this late.
constexpr Duration kMaxListingDelay = 15min;

// The end of a younger file is read, since its nodes may still be there to make it good.
constexpr Duration kMaxCheckedAge = 24h;

}  // namespace

bool ReportIfFailed(const absl::Status& status) {
  if (!status.ok()) ReportProblem(Problem::kArchive, status.message());
  return status.ok();
}

bool Scanner::ListFolders(WallTime now) {
  const absl::StatusOr<std::vector<WallTime>> hours = volume_.ListHours();
  if (!ReportIfFailed(hours.status())) return false;
  has_listed_ = true;
  const std::set<WallTime> listed(hours->begin(), hours->end());
  for (const WallTime hour : listed) folders_.try_emplace(hour);
  // The older folders take turns, which finds what was removed or restored by hand.
  turn_ = (turn_ + 1) % std::max<size_t>(folders_.size(), 1);
  size_t position = 0;
  for (auto& [hour, folder] : folders_) {
    const bool has_turn = position++ == turn_;
    folder.is_queued |= has_turn || folder.has_failed || !listed.contains(hour) ||
                        hour + 1h + kMaxListingDelay > now;
  }
  return true;
}

void Scanner::ReadFolders(WallTime now) {
  if (!has_listed_) return;
  const MonoTime deadline = MonoNow() + 1s;
  do {
    const auto next =
        std::ranges::find_if(folders_, [](const auto& entry) { return entry.second.is_queued; });
    if (next == folders_.end()) break;
    ReadFolder(next->first, now);
  } while (MonoNow() < deadline);
  volume_.Close();
  // No file tells of a time after it was written.
  const auto unknown =
      std::ranges::find_if(folders_, [](const auto& entry) { return !entry.second.is_known; });
  catalog_.SetCompleteSince(unknown == folders_.end() ? kEpoch : unknown->first + 1h);
}

void Scanner::ReadFolder(WallTime hour, WallTime now) {
  absl::StatusOr<std::vector<FileName>> listed = volume_.ListFiles(hour);
  if (absl::IsNotFound(listed.status())) {
    Forget(catalog_.FilesOf(hour));
    folders_.erase(hour);
    return;
  }
  bool is_whole = ReportIfFailed(listed.status());
  if (is_whole) {
    std::ranges::sort(*listed);
    std::vector<FileName> gone;
    std::ranges::set_difference(catalog_.FilesOf(hour), *listed, std::back_inserter(gone));
    Forget(gone);
    std::vector<FileName> added;
    std::ranges::set_difference(*listed, catalog_.FilesOf(hour), std::back_inserter(added));
    for (const FileName& name : added) is_whole &= ReadFile(name, now);
  }
  folders_[hour] = {.is_queued = false, .is_known = true, .has_failed = !is_whole};
}

bool Scanner::ReadFile(const FileName& name, WallTime now) {
  absl::StatusOr<FileIndex> index = volume_.ReadIndex(name);
  if (!index.ok()) return absl::IsNotFound(index.status()) || ReportIfFailed(index.status());
  std::vector<const Part*> parts;
  const BlockEntry* last = nullptr;
  for (const Part& part : index->parts) {
    parts.push_back(&part);
    if (!part.blocks.empty()) last = &part.blocks.back();
  }
  // After a power cut a file may have its full size, and zeros at its end.
  const Duration age = now - name.written_at;
  const absl::Status end = last != nullptr && age < kMaxCheckedAge
                               ? volume_.ReadBlock(name, *last).status()
                               : absl::OkStatus();
  index->damage.Update(end);
  if (!index->damage.ok() && age < kMaxWriteTime) return false;
  catalog_.AddFile(name, index->bytes, parts);
  ReportIfFailed(index->damage);
  if (!end.ok()) {
    for (const Part* part : parts) catalog_.MarkDamaged(part->node, name.kind, part->span);
  }
  return true;
}

void Scanner::Forget(const std::vector<FileName>& names) {
  for (const WallTime hour : catalog_.ForgetFiles(names)) folders_[hour] = {};
}

}  // namespace cristat::cluster::archive
