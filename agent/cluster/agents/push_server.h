#pragma once

#include <deque>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/random/random.h"
#include "agent/base/log.h"
#include "agent/cluster/agents/agents.h"
#include "agent/cluster/cluster.h"
#include "agent/cluster/health.h"
#include "agent/kube/reviewer.h"
#include "agent/net/acceptor.h"
#include "agent/net/io_thread.h"

namespace cristat::cluster {

// Serves the agents' streams of proto/push.proto, on one thread of its own. Reports go into the
// Cluster, and queries and the facts of each node's pods go out on the same streams.
class PushServer final : public Agents {
 public:
  // Only `agent_user` may push. Agents are told to work out their rates over `window`.
  PushServer(std::string agent_user, Duration window, net::ReloadedTls certificate,
             Cluster& cluster, ServerHealth& health)
      : agent_user_(std::move(agent_user)),
        window_(window),
        certificate_(std::move(certificate)),
        cluster_(cluster),
        health_(health) {}

  // Serves until it is destroyed. `name` is the flag and its value, which begin each error.
  absl::Status Start(const std::string& name, const net::ListenAddress& address,
                     const kube::ApiConfig& api, const kube::ReviewLimits& review_limits);

  void Ask(std::vector<std::shared_ptr<Node>> nodes, uint64_t id, std::string query,
           Listener listener) override;
  void Cancel(std::vector<std::shared_ptr<Node>> nodes, uint64_t id) override {
    Ask(std::move(nodes), id, "", nullptr);
  }

 private:
  class Stream;
  struct Broadcast;

  void Accept(boost::asio::ip::tcp::socket socket);
  void Deliver(const std::shared_ptr<Broadcast>& broadcast);
  void Tick();
  void Run();

  const std::string agent_user_;
  const Duration window_;
  net::ReloadedTls certificate_;
  Cluster& cluster_;
  ServerHealth& health_;
  boost::asio::io_context io_{1};
  std::optional<kube::ApiClient> api_;
  std::optional<kube::Reviewer> tokens_;
  std::deque<std::shared_ptr<Stream>> unauthenticated_;
  absl::flat_hash_map<const Node*, std::shared_ptr<Stream>> stream_of_node_;
  push::v1::Report report_;  // Reused for each message, to save allocations.
  push::v1::Notice notice_;
  uint64_t notice_version_ = 0;  // Rises whenever `notice_` changes.
  absl::InsecureBitGen random_;
  FaultLog refusals_{kRecoveryTime};
  std::optional<net::IoThread> thread_;
};

}  // namespace cristat::cluster
