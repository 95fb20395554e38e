#pragma once

#include <list>
#include <string>

#include "agent/base/mutex.h"
#include "agent/history/backup_maker.h"
#include "proto/query.pb.h"

namespace cristat::query {

// Answers the server's queries for BACKUP. Each replica asks about once a minute for the same short
// range, only a little longer: its tail. So this keeps each tail's profiles in the making, and
// reads every new second once for all of them. Any thread may call.
class Backups {
 public:
  // A longer range is no tail.
  static constexpr Duration kMaxTail = 2h;

  // Returns the packed answer. `extent` is the reader's.
  absl::StatusOr<std::string> Answer(const v1::Query& query, history::Reader& reader,
                                     const Extent& extent);

 private:
  struct Tail {
    Tail(WallTime since, const Extent& extent) : maker(since, extent) {}

    history::BackupMaker maker;
    MonoTime asked_at;
  };

  absl::StatusOr<Backup> ReadTail(TimeRange range, history::Reader& reader, const Extent& extent)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Mutex mutex_;
  // All have read equally far, by a clock that was `clock_offset_` behind the node's. The one that
  // was asked for last comes first.
  std::list<Tail> tails_ ABSL_GUARDED_BY(mutex_);
  Duration clock_offset_ ABSL_GUARDED_BY(mutex_){};
};

}  // namespace cristat::query
