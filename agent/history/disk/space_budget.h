#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "agent/history/disk/folder.h"
#include "agent/model/event.h"

namespace cristat::history {

struct SizeLimits {
  uint64_t max_bytes = 512 << 20;  // --record-size
  double free_share = 0.17;  // The share of the filesystem to leave available: --record-keep-free.
};

// Decides how large a recording may be, and remembers what was removed for a filling disk. Outlives
// the Writers, since a full disk makes each of them fail.
class SpaceBudget {
 public:
  // A filling disk is just what users will want the recording of, so it may always grow to this
  // size, unless that is over 1% of the filesystem.
  static constexpr uint64_t kMinBytes = 16 << 20;

  struct Disk {
    uint64_t capacity = 0;
    uint64_t available = 0;
  };

  explicit SpaceBudget(SizeLimits limits) : limits_(limits) {}

  const SizeLimits& limits() const { return limits_; }

  // Returns the bytes that the recording may take, given that it takes `used` now.
  uint64_t Allowed(uint64_t used, Disk disk, MonoTime now);

  void NoteRemoved(Segment::Kind kind, WallTime until, uint64_t bytes);

  // Returns an event for each kind of file that has been removed since the last call.
  std::vector<Event> TakeRemovals();

 private:
  struct Removed {
    WallTime until;
    uint64_t bytes = 0;
  };

  const SizeLimits limits_;
  std::optional<MonoTime> short_since_;
  std::optional<uint64_t> held_at_;
  std::array<Removed, Segment::kKindNames.size()> removed_;
};

}  // namespace cristat::history
