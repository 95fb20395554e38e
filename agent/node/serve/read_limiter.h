#pragma once

#include <vector>

#include "agent/node/serve/call.h"

namespace cristat::serve {

// Lets few calls read their request at once, because gRPC buffers whatever a client sends to one
// that does. While others wait, a call that is slow to send is cancelled. Only the event loop's
// thread may call.
class ReadLimiter {
 public:
  // The queue must not be shut down while `alive` is above zero.
  ReadLimiter(grpc::CompletionQueue& queue, std::atomic<int64_t>& alive)
      : queue_(queue), alive_(alive) {}

  bool IsFull() const { return readers_.size() >= kMaxReaders; }

  // co_await it if IsFull. The newest goes first, so that a crowd of slow ones holds up no other.
  auto Wait() {
    if (!is_evicting_) Evict();
    return Operation([this](void* tag) { waiting_.push_back(static_cast<Completion*>(tag)); });
  }

  void Begin(Call& call) { readers_.push_back({&call, MonoNow()}); }

  void End(Call& call) {
    std::erase_if(readers_, [&](const Reader& reader) { return reader.call == &call; });
    if (waiting_.empty()) return;
    Completion* next = waiting_.back();
    waiting_.pop_back();
    next->Finish(true);
  }

 private:
  static constexpr size_t kMaxReaders = 8;
  static constexpr Duration kSendTimeout = 500ms;

  struct Reader {
    Call* call;
    MonoTime since;
  };

  Detached Evict() {
    const ScopedCount alive(alive_, 1);
    is_evicting_ = true;
    do {
      grpc::Alarm alarm;
      const gpr_timespec later = net::GrpcDeadline(MonoNow() + kSendTimeout);
      co_await Operation([&](void* tag) { alarm.Set(&queue_, later, tag); });
      for (const Reader& reader : readers_) {
        if (MonoNow() - reader.since >= kSendTimeout) reader.call->context.TryCancel();
      }
    } while (!waiting_.empty());
    is_evicting_ = false;
  }

  grpc::CompletionQueue& queue_;
  std::atomic<int64_t>& alive_;
  std::vector<Reader> readers_;
  std::vector<Completion*> waiting_;
  bool is_evicting_ = false;
};

}  // namespace cristat::serve
