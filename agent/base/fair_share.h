#pragma once

#include <algorithm>
#include <map>
#include <string>

#include "agent/base/rate_limit.h"

// Limits that many users share. A request is granted if the user then holds no more than was free
// before it. With requests that are small beside the capacity, one busy user gets half, two get a
// third each, and there is room for a newcomer. This is the "dynamic threshold" of network
// switches. None of these classes has a lock.
//
// The empty name stands for all clients that cannot be told apart, and may take everything.
namespace cristat {

// Returns whether a user who holds `held` may take `amount` more out of `free`.
template <typename Amount>
bool FitsFairShare(const std::string& user, Amount held, Amount amount, Amount free) {
  return (user.empty() ? amount : held + amount) <= free;
}

// Shares out something that is taken and given back, such as slots or bytes.
class FairShare {
 public:
  explicit FairShare(size_t capacity) : free_(capacity) {}

  size_t HeldBy(const std::string& user) const {
    const auto found = held_.find(user);
    return found == held_.end() ? 0 : found->second;
  }

  bool Allows(const std::string& user, size_t amount = 1) const {
    return FitsFairShare(user, HeldBy(user), amount, free_);
  }

  bool TryTake(const std::string& user, size_t amount = 1) {
    if (!Allows(user, amount)) return false;
    if (amount > 0) held_[user] += amount;
    free_ -= amount;
    return true;
  }

  void Release(const std::string& user, size_t amount = 1) {
    if ((held_[user] -= amount) == 0) held_.erase(user);
    free_ += amount;
  }

 private:
  size_t free_;
  std::map<std::string, size_t> held_;
};

// Shares out one RateLimit, whose costs are times: at 200 requests a second, each costs 5 ms. A
// user's debt is what it has been charged and has yet to repay. Each second that passes repays one,
// split among the users in debt. So a lone user may use the whole rate, and half of the burst.
class FairRateLimit {
 public:
  explicit FairRateLimit(Duration burst) : total_(burst) {}

  Duration DebtOf(const std::string& user, MonoTime now) {
    Refill(now);
    const auto found = debts_.find(user);
    return found == debts_.end() ? Duration() : found->second;
  }

  bool Allows(const std::string& user, Duration cost, MonoTime now) {
    return FitsFairShare(user, DebtOf(user, now), cost, total_.Available(now));
  }

  void Charge(const std::string& user, Duration cost, MonoTime now) {
    Refill(now);
    debts_[user] += cost;
    total_.Charge(cost, now);
  }

 private:
  // Splits the time since the last call evenly among the debts. Each round hands on what the users
  // with small debts had no use for.
  void Refill(MonoTime now) {
    while (!debts_.empty()) {
      const Duration share = (now - refilled_at_) / std::ssize(debts_);
      if (share <= Duration()) return;
      for (auto& [user, debt] : debts_) {
        const Duration repaid = std::min(debt, share);
        debt -= repaid;
        refilled_at_ += repaid;
      }
      std::erase_if(debts_, [](const auto& entry) { return entry.second == Duration(); });
    }
    refilled_at_ = now;
  }

  RateLimit total_;
  std::map<std::string, Duration> debts_;
  MonoTime refilled_at_;
};

}  // namespace cristat
