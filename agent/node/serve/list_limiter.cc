#include "agent/node/serve/list_limiter.h"

#include <algorithm>

namespace cristat::serve {

bool ListLimiter::TryBegin(const Call& call) { return TryBegin(KindOf(call), call.connection); }

bool ListLimiter::TryBegin(Kind& kind, const InFlight* connection) const {
  const int64_t slots = std::max<int64_t>(2, max_bytes_ / kind.max_reply_bytes);
  // Spare slots keep one connection's slow calls from holding up another's.
  const bool has_none = std::ranges::count(kind.in_flight, connection) == 0;
  if (std::ssize(kind.in_flight) >= (has_none ? 2 * slots : slots)) return false;
  kind.in_flight.push_back(connection);
  return true;
}

void ListLimiter::End(const Call& call, size_t request_bytes, size_t reply_bytes) {
  constexpr size_t kEmptyFilterBytes = 2;
  constexpr int64_t kMinEstimate = 128 << 10;
  Kind& kind = KindOf(call);
  kind.in_flight.erase(std::ranges::find(kind.in_flight, call.connection));
  const bool was_whole = request_bytes <= kEmptyFilterBytes && reply_bytes > 0;
  kind.max_reply_bytes =
      std::max(static_cast<int64_t>(reply_bytes), was_whole ? kMinEstimate : kind.max_reply_bytes);

  while (!kind.waiting.empty()) {
    const auto next = std::ranges::min_element(kind.waiting, {}, [&](const auto& waiting) {
      return std::ranges::count(kind.in_flight, waiting.first);
    });
    if (!TryBegin(kind, next->first)) return;
    events_.Defer(next->second.front());
    next->second.pop_front();
    if (next->second.empty()) kind.waiting.erase(next);
  }
}

}  // namespace cristat::serve
