#include "agent/node/collectors/disk/walked_folder.h"

#include <cerrno>
#include <system_error>

namespace cristat {
namespace {

constexpr size_t kEntriesPerStep = 512;
constexpr int kWalkPauseFactor = 20;

}  // namespace

void WalkedFolder::MarkDue() {
  due_ |= !walk_ && MonoNow() >= paused_until_;
  if (is_slow_) context_.faults.Add(path_, "too large to be counted once in each period");
}

bool WalkedFolder::Advance(absl::FunctionRef<bool()> should_continue, size_t max_walks) {
  const bool is_first_call = !walk_;
  if (is_first_call) {
    if (!due_ || (is_long_ && context_.walks >= max_walks)) return false;
    started_at_ = Instant::Now();
    spent_ = {};
    if (last_ && last_->inodes <= SmallFolder::kMaxEntries && !is_long_) {
      if (const std::optional<DiskUse> use = small_.MeasureTree(path_)) return Finish(use);
    }
    walk_ = std::make_unique<DiskWalk>(path_);
    ++context_.walks;
  }
  const MonoTime start = MonoNow();
  bool ended = walk_->Advance(kEntriesPerStep);
  while (!ended && should_continue()) ended = walk_->Advance(kEntriesPerStep);
  spent_ += MonoNow() - start;
  if (is_first_call) is_long_ = !ended;
  is_slow_ = (is_slow_ && !ended) || (is_long_ && spent_ * kWalkPauseFactor > context_.period);
  if (!ended) {
    if (is_first_call && context_.walks > max_walks) EndWalk();  // The folder stays due.
    return false;
  }

  if (is_long_) paused_until_ = MonoNow() + spent_ * kWalkPauseFactor;
  const std::optional<DiskUse> use = walk_->result();
  if (walk_->was_truncated())
    context_.faults.Add(path_, "too large or too deep to be counted whole");
  if (!use && walk_->error() != ENOENT) {
    context_.faults.Add(path_, std::generic_category().message(walk_->error()));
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
  if (walk_) --context_.walks;
  walk_.reset();
}

}  // namespace cristat
