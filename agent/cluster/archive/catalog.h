#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "agent/base/mutex.h"
#include "agent/cluster/archive/file_name.h"

namespace cristat::cluster::archive {

using SpansByNode = std::map<std::string, Spans>;

// What this replica knows of the volume: its files, and which time of each node they hold. So
// neither a query nor the Puller touches the volume to learn that there is nothing to do. The
// Scanner and the FileWriter fill it. Any thread may call.
class Catalog {
 public:
  // Each takes some 60 bytes of memory.
  static constexpr size_t kMaxFiles = 150'000;

  void AddFile(const FileName& name, uint64_t bytes, const std::vector<const Part*>& parts);

  // Returns the files of one folder, sorted.
  std::vector<FileName> FilesOf(WallTime hour) const;
  std::optional<FileName> NewestFile(WallTime until) const;

  // Forgets files that someone else has removed. It no longer knows whose time they held, so it
  // also forgets all files of that time, and returns the folders that must be read again for those.
  std::set<WallTime> ForgetFiles(const std::vector<FileName>& names);

  // Returns the files to remove, oldest first: those that end before `horizon`, and more while all
  // take over `max_bytes`. Seconds go first if they take over half of that.
  std::vector<FileName> ChooseToRemove(WallTime horizon, uint64_t max_bytes) const;

  // Forgets the files, and all of their kind that is as old. That is not to be fetched again.
  void Expire(const std::vector<FileName>& names);
  WallTime ExpiredUntil(Kind kind) const;

  // Makes SpansOf leave the span out, until a file that has it is added.
  void MarkDamaged(const std::string& node, Kind kind, TimeRange span);

  Spans SpansOf(const std::string& node, Kind kind) const;

  // Returns the files, newest first, that may have seconds of `range` beyond those that are
  // `known`. An empty `node` selects all.
  std::vector<FileName> FindFiles(TimeRange range, const std::string& node,
                                  const SpansByNode& known) const;

  std::optional<WallTime> OldestTime() const;

  // Files about an earlier time may not have been read yet.
  WallTime complete_since() const;
  void SetCompleteSince(WallTime time);

 private:
  struct File {
    TimeRange span;  // Around all of its parts.
    uint64_t bytes = 0;
  };
  using SpansByKind = std::array<Spans, std::size(kKinds)>;
  using Nodes = absl::btree_map<std::string, SpansByKind>;

  void RemoveFromNodes(const SpansByKind& spans) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable Mutex mutex_;
  absl::btree_map<FileName, File> files_ ABSL_GUARDED_BY(mutex_);
  Nodes nodes_ ABSL_GUARDED_BY(mutex_);
  Nodes damaged_ ABSL_GUARDED_BY(mutex_);
  std::array<WallTime, std::size(kKinds)> expired_until_ ABSL_GUARDED_BY(mutex_);
  WallTime complete_since_ ABSL_GUARDED_BY(mutex_) = WallTime::max();
};

}  // namespace cristat::cluster::archive
