#pragma once

#include <list>
#include <memory>

#include "agent/base/clock.h"
#include "agent/model/health.h"
#include "agent/node/serve/call.h"
#include "agent/node/views/cached_reply.h"

namespace cristat::serve {

// Sends replies, and bounds the memory of those that clients have yet to read. When that runs out,
// the connections that hold the most give way. Only the event loop's thread may call.
class ReplySender {
 public:
  struct Unread {
    Call* call;
    MonoTime since;
    ScopedCount in_total;
    ScopedCount on_connection;
    bool is_cancelled = false;
  };
  // A reply's bytes count toward the limit for as long as this lives.
  using Reservation = std::shared_ptr<Unread>;

  ReplySender(int64_t max_bytes, CallCounts& counts) : max_bytes_(max_bytes), counts_(counts) {}

  // Returns null if there is no room. The call must then end with Refusal().
  Reservation Reserve(Call& call, size_t bytes);
  static grpc::Status Refusal();

  // Both end the call. A stream gets the list's items in messages of about a megabyte.
  Detached SendMessage(std::shared_ptr<Call> call, grpc::ByteBuffer message);
  Detached SendList(std::shared_ptr<Call> call, SharedBytes list);

 private:
  bool MakeRoom(const InFlight& connection, int64_t bytes);

  const int64_t max_bytes_;
  CallCounts& counts_;
  std::atomic<int64_t> bytes_ = 0;
  std::list<Unread> unread_;  // The oldest is first.
};

// Returns a message that points into `bytes`, and keeps them alive.
grpc::ByteBuffer Borrow(const SharedBytes& bytes, size_t offset, size_t size);

}  // namespace cristat::serve
