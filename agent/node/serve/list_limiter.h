#pragma once

#include <deque>
#include <map>
#include <string>

#include "agent/node/serve/call.h"

namespace cristat::serve {

// Limits how many lists of each kind the runtime is asked for at once. Its replies arrive
// interleaved, so all would be in memory before the first could be refused. Only the event loop's
// thread may call.
class ListLimiter {
 public:
  // The replies of one kind that are on their way may add up to `max_bytes`.
  ListLimiter(EventLoop& events, int64_t max_bytes) : events_(events), max_bytes_(max_bytes) {}

  // If this returns false, co_await Wait. Either way End must follow.
  bool TryBegin(const Call& call);

  auto Wait(const Call& call) {
    return Operation([this, &call](void* tag) {
      KindOf(call).waiting[call.connection].push_back(static_cast<Completion*>(tag));
    });
  }

  // `reply_bytes` is 0 if no reply came.
  void End(const Call& call, size_t request_bytes, size_t reply_bytes);

 private:
  struct Kind {
    int64_t max_reply_bytes = 4 << 20;  // A guess, until an unfiltered list has been seen.
    std::vector<const InFlight*> in_flight;
    std::map<const InFlight*, std::deque<Completion*>> waiting;
  };

  Kind& KindOf(const Call& call) { return kinds_[call.context.method()]; }
  bool TryBegin(Kind& kind, const InFlight* connection) const;

  EventLoop& events_;
  const int64_t max_bytes_;
  std::map<std::string, Kind> kinds_;
};

}  // namespace cristat::serve
