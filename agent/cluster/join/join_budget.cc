#include "agent/cluster/join/join_budget.h"

namespace cristat::cluster {
namespace {

// Some seconds of one core.
constexpr size_t kMaxRowSeconds = 4'000'000;

}  // namespace

bool JoinBudget::Fail(const absl::Status& status) {
  status_.Update(status);
  return status_.ok();
}

bool JoinBudget::Hold(size_t bytes) {
  if (!status_.ok() || !Fail(ticket_->HoldForJoin(bytes))) return false;
  bytes_ += bytes;
  return true;
}

void JoinBudget::Release(size_t bytes) {
  ticket_->ReleaseForJoin(bytes);
  bytes_ -= bytes;
}

bool JoinBudget::Spend(size_t row_seconds) {
  row_seconds_ += row_seconds;
  if (row_seconds_ <= kMaxRowSeconds) return MayGoOn();
  return Fail(absl::OutOfRangeError(
      "the answers have over 4 million rows of one second, or 400,000 of longer steps"));
}

bool JoinBudget::MayGoOn() {
  if (is_cancelled_) return Fail(absl::CancelledError("nobody waits for the reply"));
  if (MonoNow() <= deadline_) return status_.ok();
  return Fail(absl::UnavailableError("this replica could not join the answers in time"));
}

}  // namespace cristat::cluster
