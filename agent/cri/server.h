#pragma once

#include <functional>
#include <memory>
#include <string>

#include "agent/cri/limits.h"
#include "agent/cri/listener.h"
#include "agent/inventory/current_frame.h"
#include "agent/model/health.h"
#include "agent/views/overview.h"

namespace cristat::cri {

struct ServerOptions {
  std::string runtime_socket;  // empty when running alone
  bool has_essentials = true;
  bool read_only = false;
  AgentFacts agent;
  Limits limits;

  // Called on the server's thread, so each must be quick.
  std::function<void()> on_stats_call;
  std::function<void()> on_containers_changed;
  std::function<void()> on_own_call;  // the runtime's endpoint leads back here
};

// Answers the stats calls and forwards the rest, until it is destroyed. That lets the calls in
// flight finish, for up to ten seconds.
class Server {
 public:
  Server(ServerOptions options, Listener& listener, const CurrentFrame& current, const Store& store,
         CallCounts& counts);
  ~Server();

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace cristat::cri
