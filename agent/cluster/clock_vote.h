#pragma once

#include <boost/asio/io_context.hpp>

#include "agent/cluster/cluster.h"
#include "agent/kube/api_client.h"

namespace cristat::cluster {

// Sets the cluster's clock each second from those of the agents and the API server, and reports a
// wrong one as a problem. All of it happens on the thread that runs `io`.
class ClockVote {
 public:
  ClockVote(boost::asio::io_context& io, kube::ApiClient& api, Cluster& cluster);

 private:
  void AskApiServer();
  void Tick();

  boost::asio::io_context& io_;
  kube::ApiClient& api_;
  Cluster& cluster_;
  std::optional<ClockBase> api_server_;
};

}  // namespace cristat::cluster
