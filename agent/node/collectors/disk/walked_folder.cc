#include "agent/node/collectors/disk/walked_folder.h"

#include <cerrno>
#include <system_error>

namespace cristat {
namespace {

constexpr size_t kEntriesPerStep = 512;
constexpr int kPausePerWalk = 20;

}  // namespace

void WalkedFolder::MarkDue() {
  due_ |= !walk_ && MonoNow() >= paused_until_;
  if (is_slow_) queue_.faults.Add(path_, "too large to be counted once in each period");
}

bool WalkedFolder::Advance(absl::FunctionRef<bool()> may_go_on, size_t most_walks) {
  const bool is_first_call = !walk_;
  if (is_first_call) {
    if (!due_ || (is_long_ && queue_.walks >= most_walks)) return false;
    started_at_ = Instant::Now();
    spent_ = {};
    if (last_ && last_->inodes <= SmallFolder::kMaxEntries && !is_long_) {
      if (const std::optional<DiskUse> use = small_.MeasureTree(path_)) return Finish(use);
    }
    walk_ = std::make_unique<DiskWalk>(path_);
    ++queue_.walks;
  }
  const MonoTime start = MonoNow();
  bool ended = walk_->Advance(kEntriesPerStep);
  while (!ended && may_go_on()) ended = walk_->Advance(kEntriesPerStep);
  spent_ += MonoNow() - start;
  if (is_first_call) is_long_ = !ended;
  is_slow_ = (is_slow_ && !ended) || (is_long_ && spent_ * kPausePerWalk > queue_.period);
  if (!ended) {
    if (is_first_call && queue_.walks > most_walks) EndWalk();  // It stays due.
    return false;
  }

  if (is_long_) paused_until_ = MonoNow() + spent_ * kPausePerWalk;
  const std::optional<DiskUse> use = walk_->result();
  if (walk_->was_cut_short()) queue_.faults.Add(path_, "too large or too deep to be counted whole");
  if (!use && walk_->error() != ENOENT) {
    queue_.faults.Add(path_, std::generic_category().message(walk_->error()));
  }
  EndWalk();
  return Finish(use);
}

bool WalkedFolder::Finish(const std::optional<DiskUse>& use) {
  due_ = false;
  has_been_walked_ = true;
  if (!use) return false;
  last_ = {*use, started_at_.wall};
  last_started_at_ = started_at_.mono;
  return true;
}

void WalkedFolder::EndWalk() {
  if (walk_) --queue_.walks;
  walk_.reset();
}

}  // namespace cristat
