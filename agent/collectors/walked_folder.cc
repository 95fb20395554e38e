#include "agent/collectors/walked_folder.h"

#include <cerrno>
#include <system_error>

namespace cristat {
namespace {

constexpr size_t kEntriesPerTurn = 1024;
constexpr size_t kMostLongWalks = 4;
constexpr int kRestPerWalk = 20;

}  // namespace

bool WalkedFolder::TakeTurn() {
  const bool is_first_turn = !walk_;
  if (is_first_turn && (!due_ || (is_long_ && turns_.walks >= kMostLongWalks))) return false;
  const MonoTime start = MonoNow();
  if (is_first_turn) {
    started_at_ = Instant::Now();
    spent_ = {};
    walk_ = std::make_unique<DiskWalk>(path_);
    ++turns_.walks;
  }
  const bool ended = walk_->Advance(kEntriesPerTurn);
  spent_ += MonoNow() - start;
  if (is_first_turn) is_long_ = !ended;
  // Even one that has ended asks for a turn, on behalf of those that wait for its place.
  turns_.unfinished |= is_long_;
  if (!ended) {
    if (turns_.walks > kMostLongWalks) EndWalk();  // It stays due, and starts again later.
    return false;
  }

  due_ = false;
  if (is_long_) rest_until_ = MonoNow() + spent_ * kRestPerWalk;
  const std::optional<DiskUse> use = walk_->result();
  if (walk_->was_cut_short()) {
    turns_.faults.Add(path_, "too large or too deep to be counted whole");
  } else if (rest_until_ - started_at_.mono > turns_.period) {
    turns_.faults.Add(path_, "too large to be counted once in each period");
  }
  if (use) {
    last_ = {*use, started_at_.wall};
    last_started_at_ = started_at_.mono;
  } else if (walk_->error() != ENOENT) {
    turns_.faults.Add(path_, std::generic_category().message(walk_->error()));
  }
  EndWalk();
  return use.has_value();
}

void WalkedFolder::EndWalk() {
  if (walk_) --turns_.walks;
  walk_.reset();
}

}  // namespace cristat
