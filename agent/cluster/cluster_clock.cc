#include "agent/cluster/cluster_clock.h"

#include <algorithm>

namespace cristat::cluster {
namespace {

// A smaller difference may be only the delay of a message, and hides nothing.
constexpr Duration kMinClockOffset = 3s;

}  // namespace

WallTime ClusterClock::Now() const {
  const MutexLock lock(mutex_);
  return base_ ? *base_ + MonoNow().time_since_epoch() : WallNow();
}

Duration ClusterClock::OffsetOf(std::optional<ClockBase> base) const {
  if (!base || !base_ || std::chrono::abs(*base - *base_) < kMinClockOffset) return 0s;
  return std::chrono::round<std::chrono::seconds>(*base - *base_);
}

Duration ClusterClock::OffsetOf(const Node& node) const {
  const std::optional<ClockBase> base = node.clock_base();
  const MutexLock lock(mutex_);
  return OffsetOf(base);
}

Duration ClusterClock::OwnOffset() const {
  const MutexLock lock(mutex_);
  return OffsetOf(BaseOf(Instant::Now()));
}

Duration ClusterClock::ApiServerOffset() const {
  const MutexLock lock(mutex_);
  return OffsetOf(api_server_);
}

WallTime ClusterClock::FromApiServer(WallTime time) const {
  return time == kEpoch ? time : time - ApiServerOffset();
}

void ClusterClock::Vote(std::vector<ClockBase> nodes, std::optional<ClockBase> api_server,
                        Instant own) {
  std::vector<ClockBase> votes = std::move(nodes);
  votes.push_back(BaseOf(own));
  if (api_server) votes.push_back(*api_server);
  std::ranges::sort(votes);
  const ClockBase preferred = api_server.value_or(BaseOf(own));
  const ClockBase median =
      std::clamp(preferred, votes[(votes.size() - 1) / 2], votes[votes.size() / 2]);
  const MutexLock lock(mutex_);
  // The replica's own clock is the only one that it can read without a delay.
  base_ = std::chrono::abs(BaseOf(own) - median) < kMinClockOffset ? BaseOf(own) : median;
  api_server_ = api_server;
}

}  // namespace cristat::cluster
