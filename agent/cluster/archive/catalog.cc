#include "agent/cluster/archive/catalog.h"

#include <algorithm>

namespace cristat::cluster::archive {

void Catalog::AddFile(const FileName& name, uint64_t bytes, const std::vector<const Part*>& parts) {
  constexpr uint64_t kDiskBlock = 4096;
  File file{parts.empty() ? TimeRange{name.written_at, name.written_at} : parts.front()->span,
            (bytes + kDiskBlock - 1) / kDiskBlock * kDiskBlock};
  const MutexLock lock(mutex_);
  for (const Part* part : parts) {
    file.span = file.span.Hull(part->span);
    nodes_[part->node][name.kind].Add(part->span);
    if (const auto damaged = damaged_.find(part->node); damaged != damaged_.end()) {
      damaged->second[name.kind].Remove(part->span);
    }
  }
  files_[name] = file;
}

std::vector<FileName> Catalog::FilesOf(WallTime hour) const {
  const MutexLock lock(mutex_);
  std::vector<FileName> names;
  for (auto file = files_.lower_bound({hour}); file != files_.end() && file->first.hour() == hour;
       ++file) {
    names.push_back(file->first);
  }
  return names;
}

std::optional<FileName> Catalog::NewestFile(WallTime until) const {
  const MutexLock lock(mutex_);
  const auto next = files_.lower_bound({until + 1s});
  return next == files_.begin() ? std::nullopt : std::optional(std::prev(next)->first);
}

void Catalog::RemoveFromNodes(const SpansByKind& spans) {
  for (Nodes* nodes : {&nodes_, &damaged_}) {
    for (auto node = nodes->begin(); node != nodes->end();) {
      for (const Kind kind : kKinds) node->second[kind].Remove(spans[kind]);
      node = std::ranges::all_of(node->second, &Spans::empty) ? nodes->erase(node) : ++node;
    }
  }
}

std::set<WallTime> Catalog::ForgetFiles(const std::vector<FileName>& names) {
  if (names.empty()) return {};
  const MutexLock lock(mutex_);
  SpansByKind lost;
  for (const FileName& name : names) {
    if (const auto file = files_.extract(name)) lost[name.kind].Add(file.mapped().span);
  }
  RemoveFromNodes(lost);
  std::set<WallTime> hours;
  absl::erase_if(files_, [&](const auto& file) {
    if (lost[file.first.kind].Within(file.second.span).empty()) return false;
    hours.insert(file.first.hour());
    return true;
  });
  return hours;
}

std::vector<FileName> Catalog::ChooseToRemove(WallTime horizon, uint64_t max_bytes) const {
  std::array<uint64_t, std::size(kKinds)> bytes{};
  std::vector<FileName> chosen;
  const MutexLock lock(mutex_);
  const size_t count = files_.size();
  const auto is_full = [&] {
    return bytes[kSummaries] + bytes[kSeconds] > max_bytes || count - chosen.size() > kMaxFiles;
  };
  std::vector<const std::pair<const FileName, File>*> files;
  for (const auto& file : files_) {
    bytes[file.first.kind] += file.second.bytes;
    files.push_back(&file);
  }
  const auto end_of = [](const auto* file) { return file->second.span.until; };
  if (!is_full()) std::erase_if(files, [&](const auto* file) { return end_of(file) >= horizon; });
  std::ranges::sort(
      files, {}, [&](const auto* file) { return std::tie(file->second.span.until, file->first); });
  const auto choose = [&](const auto* file) {
    bytes[file->first.kind] -= file->second.bytes;
    chosen.push_back(file->first);
  };
  for (auto& file : files) {
    const bool is_over_share = file->first.kind == kSeconds && bytes[kSeconds] > max_bytes / 2;
    if (end_of(file) < horizon || (is_over_share && is_full())) {
      choose(std::exchange(file, nullptr));
    }
  }
  for (const auto* file : files) {
    if (file != nullptr && is_full()) choose(file);
  }
  return chosen;
}

void Catalog::Expire(const std::vector<FileName>& names) {
  if (names.empty()) return;
  const MutexLock lock(mutex_);
  for (const FileName& name : names) {
    if (const auto file = files_.extract(name)) {
      expired_until_[name.kind] = std::max(expired_until_[name.kind], file.mapped().span.until);
    }
  }
  RemoveFromNodes(
      {Spans({kEpoch, expired_until_[kSummaries]}), Spans({kEpoch, expired_until_[kSeconds]})});
}

WallTime Catalog::ExpiredUntil(Kind kind) const {
  const MutexLock lock(mutex_);
  return expired_until_[kind];
}

void Catalog::MarkDamaged(const std::string& node, Kind kind, TimeRange span) {
  const MutexLock lock(mutex_);
  damaged_[node][kind].Add(span);
}

Spans Catalog::SpansOf(const std::string& node, Kind kind) const {
  const MutexLock lock(mutex_);
  const auto found = nodes_.find(node);
  if (found == nodes_.end()) return {};
  Spans spans = found->second[kind];
  if (const auto damaged = damaged_.find(node); damaged != damaged_.end()) {
    spans.Remove(damaged->second[kind]);
  }
  return spans;
}

std::vector<FileName> Catalog::FindFiles(TimeRange range, const std::string& node,
                                         const SpansByNode& known) const {
  const MutexLock lock(mutex_);
  SpansByKind wanted;
  const auto [first, last] =
      node.empty() ? std::pair(nodes_.begin(), nodes_.end()) : nodes_.equal_range(node);
  for (auto entry = first; entry != last; ++entry) {
    for (const Kind kind : kKinds) {
      Spans spans = entry->second[kind].Within(range);
      if (spans.empty()) continue;
      if (const auto found = known.find(entry->first); found != known.end()) {
        spans.Remove(found->second);
      }
      wanted[kind].Add(spans);
    }
  }
  std::vector<FileName> names;
  if (std::ranges::all_of(wanted, &Spans::empty)) return names;
  for (const auto& [name, file] : files_) {
    if (!wanted[name.kind].Within(file.span).empty()) names.push_back(name);
  }
  std::ranges::reverse(names);
  return names;
}

std::optional<WallTime> Catalog::OldestTime() const {
  const MutexLock lock(mutex_);
  std::optional<WallTime> oldest;
  for (const auto& [name, file] : files_) {
    const WallTime since = std::max(file.span.since, expired_until_[name.kind] + 1s);
    oldest = std::min(oldest.value_or(since), since);
  }
  return oldest;
}

WallTime Catalog::complete_since() const {
  const MutexLock lock(mutex_);
  return complete_since_;
}

void Catalog::SetCompleteSince(WallTime time) {
  const MutexLock lock(mutex_);
  complete_since_ = time;
}

}  // namespace cristat::cluster::archive
