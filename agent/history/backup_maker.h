#pragma once

#include <map>
#include <span>

#include "agent/history/backup.h"
#include "agent/history/disk/reader.h"
#include "agent/history/profiles/profiler.h"

namespace cristat::history {

// Makes the backup of a node's recording from some second on, and can go on as the recording grows.
// Its memory is bounded, whatever the range. One thread at a time uses it, and none after an error.
class BackupMaker {
 public:
  BackupMaker(WallTime since, const Extent& extent);

  WallTime since() const { return since_; }
  WallTime until() const { return until_; }  // The last second that has been read.

  // Reads on up to `until`, by rollups where there are any.
  absl::Status ReadUntil(Reader& reader, WallTime until);

  // Reads on for makers that have all come equally far, and decodes each block only once.
  static absl::Status ReadTogether(std::span<BackupMaker* const> makers, Reader& reader,
                                   WallTime until);

  // Each returns the backup of what has been read. Only after Peek can the maker go on.
  absl::StatusOr<Backup> Peek(Reader& reader) { return Complete(backup_, reader); }
  absl::StatusOr<Backup> Take(Reader& reader) { return Complete(std::move(backup_), reader); }

 private:
  static absl::Status ReadPiece(std::span<BackupMaker* const> makers, Reader& reader,
                                TimeRange piece);
  absl::Status ReadMomentBefore(Reader& reader);
  void Add(const Event& event);
  bool Add(Rollup& rollup, const Spans& recorded);
  void BeginDay(WallTime time);
  void AddDay(Profiles usage, Backup& backup);
  absl::StatusOr<Backup> Complete(Backup backup, Reader& reader);

  const WallTime since_;
  WallTime until_;
  Profiler profiler_;
  WallTime day_;                        // The UTC day whose use `profiler_` holds.
  std::map<WallTime, Profiles> kills_;  // By day, for `day_` and later ones.
  Backup backup_;                       // Has all events, and the profiles of earlier days.
};

}  // namespace cristat::history
