#pragma once

#include <functional>
#include <memory>
#include <string>

#include "agent/model/health.h"
#include "agent/model/snapshot.h"
#include "agent/node/sampling/current_frame.h"
#include "agent/node/serve/cri_limits.h"
#include "agent/node/serve/cri_listener.h"

namespace cristat::serve {

struct CriServerOptions {
  std::string runtime_socket;  // Empty if there is no runtime.
  bool has_essentials = true;
  bool read_only = false;
  AgentStatus agent;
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
