#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "agent/cluster/agents/agents.h"
#include "agent/cluster/cluster.h"
#include "agent/cluster/health.h"
#include "agent/kube/api_config.h"
#include "agent/kube/review_limits.h"
#include "agent/net/reloaded.h"

namespace cristat::cluster {

// Serves the agents' streams of proto/push.proto, on one thread of its own. Reports go into the
// Cluster, and queries go out on the same streams.
class PushServer final : public Agents {
 public:
  struct Options {
    std::string name;  // The flag and its value, which begin each error.
    net::ListenAddress address;
    // Agents are told to work out their rates over this long.
    Duration window;
    // The only user who may push.
    std::string agent_user;
    kube::ReviewLimits review_limits;
  };

  static absl::StatusOr<std::unique_ptr<PushServer>> Start(const Options& options,
                                                           net::ReloadedTls certificate,
                                                           const kube::ApiConfig& api,
                                                           Cluster& cluster, ServerHealth& health);
  ~PushServer() override;

  void Ask(std::vector<std::shared_ptr<Node>> nodes, uint64_t id, std::string query,
           Listener listener) override;
  void Cancel(std::vector<std::shared_ptr<Node>> nodes, uint64_t id) override;

 private:
  class Stream;
  struct State;

  explicit PushServer(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace cristat::cluster
