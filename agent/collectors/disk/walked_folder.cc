#include "agent/collectors/disk/walked_folder.h"

#include <cerrno>
#include <system_error>

namespace cristat {
namespace {

constexpr size_t kEntriesPerStep = 1024;
constexpr size_t kMostLongWalks = 4;
constexpr int kPausePerWalk = 20;

}  // namespace

bool WalkedFolder::Step() {
  const bool is_first_step = !walk_;
  if (is_first_step && (!due_ || (is_long_ && queue_.walks >= kMostLongWalks))) return false;
  const MonoTime start = MonoNow();
  if (is_first_step) {
    started_at_ = Instant::Now();
    spent_ = {};
    walk_ = std::make_unique<DiskWalk>(path_);
    ++queue_.walks;
  }
  const bool ended = walk_->Advance(kEntriesPerStep);
  spent_ += MonoNow() - start;
  if (is_first_step) is_long_ = !ended;
  // Even a walk that has ended asks for a further step, on behalf of those that wait for its place.
  queue_.unfinished |= is_long_;
  if (!ended) {
    if (queue_.walks > kMostLongWalks) EndWalk();  // It stays due, and starts again later.
    return false;
  }

  due_ = false;
  if (is_long_) paused_until_ = MonoNow() + spent_ * kPausePerWalk;
  const std::optional<DiskUse> use = walk_->result();
  if (walk_->was_cut_short()) {
    queue_.faults.Add(path_, "too large or too deep to be counted whole");
  } else if (paused_until_ - started_at_.mono > queue_.period) {
    queue_.faults.Add(path_, "too large to be counted once in each period");
  }
  if (use) {
    last_ = {*use, started_at_.wall};
    last_started_at_ = started_at_.mono;
  } else if (walk_->error() != ENOENT) {
    queue_.faults.Add(path_, std::generic_category().message(walk_->error()));
  }
  EndWalk();
  return use.has_value();
}

void WalkedFolder::EndWalk() {
  if (walk_) --queue_.walks;
  walk_.reset();
}

}  // namespace cristat
