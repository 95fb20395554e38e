#pragma once

#include <memory>
#include <optional>
#include <string>

#include "agent/cluster/health.h"
#include "agent/cluster/scheduler/placements.h"
#include "agent/kube/api_client.h"
#include "agent/kube/named_object.h"
#include "agent/net/reloaded.h"
#include "agent/net/server.h"

namespace cristat::cluster {

// Serves kube-scheduler's call to an extender that only prioritises: POST /prioritize. It has a
// port and threads of its own, since the scheduler waits for each answer before it goes on.
class Extender {
 public:
  struct Options {
    std::string name;  // For the log.
    net::ListenAddress address;
    // Gets a client certificate, which is then trusted too.
    std::optional<kube::ObjectName> secret;
  };

  Extender(Placements& placements, ServerHealth& health);

  absl::Status Start(const Options& options, const kube::ApiConfig& api, net::ReloadedTls serving);

  // Any thread may call.
  net::Response Handle(const net::Request& request) const;

 private:
  void Tick();

  Placements& placements_;
  ServerHealth& health_;
  net::Server server_;
};

}  // namespace cristat::cluster
