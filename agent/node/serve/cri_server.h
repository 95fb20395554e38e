#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "agent/model/health.h"
#include "agent/model/snapshot.h"
#include "agent/node/sampling/current_frame.h"
#include "agent/node/serve/cri_listener.h"

namespace cristat::serve {

// What all clients of the CRI socket may take together. The manual states these limits.
struct CriLimits {
  // Each kind of call has its own limit, so that no number of stats calls crowds out a pod's start.
  int64_t answered_calls = 1024;
  int64_t forwarded_calls = 4096;
  int64_t reply_bytes = 256 << 20;    // Replies that their clients have yet to read.
  int64_t request_bytes = 512 << 20;  // gRPC's buffers.

  // Returns limits that keep the process well within `memory_limit`, if it has one.
  static CriLimits Within(std::optional<uint64_t> memory_limit) {
    constexpr int64_t kMemoryPerCall = 256 << 10;
    constexpr int64_t kMinCalls = 256;
    CriLimits limits;
    if (!memory_limit) return limits;
    const auto memory = static_cast<int64_t>(*memory_limit);
    limits.forwarded_calls = std::clamp(memory / kMemoryPerCall, kMinCalls, limits.forwarded_calls);
    limits.answered_calls = limits.forwarded_calls / 4;
    limits.reply_bytes = std::min(limits.reply_bytes, memory / 4);
    limits.request_bytes = std::min(limits.request_bytes, memory / 4);
    return limits;
  }
};

struct CriServerOptions {
  std::string runtime_socket;  // Empty if there is no runtime.
  bool has_essentials = true;
  bool read_only = false;
  std::function<AgentStatus()> describe_agent = [] { return AgentStatus(); };
  CriLimits limits;

  // Called on the server's thread, so each must be quick.
  std::function<void()> on_stats_call;
  std::function<void()> on_containers_changed;
  // A call from this very process: the runtime's endpoint leads back here.
  std::function<void()> on_own_call;
};

// The gRPC server on cristat's CRI socket. On a thread of its own, it answers the stats calls and
// forwards the rest to the runtime. Its destructor lets the calls in flight finish, for up to ten
// seconds.
class CriServer {
 public:
  CriServer(CriServerOptions options, CriListener& listener, const CurrentFrame& current,
            const Store& store, CallCounts& counts);
  ~CriServer();

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace cristat::serve
