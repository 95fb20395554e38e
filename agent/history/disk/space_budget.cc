#include "agent/history/disk/space_budget.h"

#include <algorithm>

#include "agent/history/events/event_texts.h"

namespace cristat::history {
namespace {

// A shorter shortage is ignored: an image pull holds its layers twice for a while, packed and
// unpacked.
constexpr Duration kShortageGracePeriod = 1min;

}  // namespace

uint64_t SpaceBudget::Allowed(uint64_t used, Disk disk, MonoTime now) {
  const auto kept_free =
      static_cast<uint64_t>(static_cast<double>(disk.capacity) * limits_.free_share);
  if (disk.available >= kept_free) {
    short_since_.reset();
    held_at_.reset();
    return limits_.max_bytes;
  }
  if (!short_since_) short_since_ = now;
  if (now - *short_since_ < kShortageGracePeriod) return limits_.max_bytes;
  // Shrinking helps only if it ends the shortage. The last hundredth of a filesystem decides no
  // eviction, and on a large one that is the whole recording.
  const uint64_t shortfall = kept_free - disk.available;
  const uint64_t hundredth = disk.capacity / 100;
  if (used >= shortfall + hundredth) return std::min(limits_.max_bytes, used - shortfall);
  // Otherwise the recording only stops growing.
  if (!held_at_) held_at_ = std::max(used, std::min(kMinBytes, hundredth));
  return std::min(limits_.max_bytes, *held_at_);
}

void SpaceBudget::NoteRemoved(Segment::Kind kind, WallTime until, uint64_t bytes) {
  removed_[kind] = {until, removed_[kind].bytes + bytes};
}

std::vector<Event> SpaceBudget::TakeRemovals() {
  std::vector<Event> events;
  for (size_t kind = 0; kind < removed_.size(); ++kind) {
    const auto [until, bytes] = std::exchange(removed_[kind], {});
    if (bytes > 0) events.push_back(RemovedEvent(Segment::kKindNames[kind], until, bytes));
  }
  return events;
}

}  // namespace cristat::history
