#include "agent/node/sampling/cpu_budget.h"

#include <algorithm>
#include <utility>

namespace cristat {
namespace {

constexpr Duration kMinShare = 2ms;
constexpr int64_t kFullShares = 8;
// A new account's balance, so that even a large pod has its first values soon.
constexpr Duration kInitialCredit = 250ms;

}  // namespace

void CpuBudget::BeginSweep() {
  const auto heavy = std::max<int64_t>(static_cast<int64_t>(heavy_pods_), kFullShares);
  share_ = std::max(per_pod_ * kFullShares / heavy, kMinShare);
  heavy_pods_ = pods_behind_ = 0;
  ++sweep_;
}

CpuBudget::Meter::Meter(CpuBudget& budget, Account& account) : budget_(budget), account_(account) {
  if (account.sweep_ == budget.sweep_) return;
  // At most two shares can be saved up, which keeps the cost even over time.
  account.credit_ = account.sweep_ == 0
                        ? kInitialCredit
                        : std::min(account.credit_ + budget.share_, 2 * budget.share_);
  account.sweep_ = budget.sweep_;
  account.is_heavy_ = account.is_behind_ = false;
}

CpuBudget::Meter::~Meter() {
  const Duration spent = ThreadCpuTime() - cpu_at_start_;
  account_.credit_ -= spent;
  const bool is_heavy = spent > kMinShare || account_.is_behind_;
  if (is_heavy && !std::exchange(account_.is_heavy_, true)) ++budget_.heavy_pods_;
}

bool CpuBudget::Meter::HasCredit() {
  // The thread's CPU clock costs a system call, and never runs faster than the monotonic one.
  if (MonoNow() - started_at_ < account_.credit_) return true;
  if (ThreadCpuTime() - cpu_at_start_ < account_.credit_) return true;
  MarkBehind();
  return false;
}

void CpuBudget::Meter::MarkBehind() {
  if (!std::exchange(account_.is_behind_, true)) ++budget_.pods_behind_;
}

}  // namespace cristat
