#pragma once

#include <boost/asio/io_context.hpp>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "agent/kube/named_object.h"
#include "agent/kube/watch.h"

namespace cristat::push {

// Finds the replicas of `cristat apiserver` in the EndpointSlices of their Service, so an agent
// needs no DNS. It keeps what it knows while the API server is down. Only the pusher's thread may
// call.
class Replicas {
 public:
  Replicas(const std::string& kubeconfig, const std::string& namespace_name,
           const std::string& service, bool watches_cas);

  // Does what I/O is due, without waiting, and returns each replica's IP:PORT. Those that are not
  // ready count too, since they need the reports to become so.
  std::set<std::string> Poll();

  // Returns the CAs that the replicas have published in the ConfigMap of their Service's name. It
  // is empty until they have, or if they are not watched.
  const std::string& cas() const { return cas_; }

  // Returns why the kubeconfig cannot be used, or why a watch fails.
  absl::Status status() const;

 private:
  struct Slice {
    uint64_t list = 0;
    std::map<std::string, std::string> addresses;  // By the pod's name.
  };

  void WatchSlices(const std::string& namespace_name, const std::string& service);
  void Put(const kube::Json& object, uint64_t list);

  boost::asio::io_context io_{1};
  std::optional<kube::ApiClient> api_;
  absl::Status api_failure_;  // Why there is no client yet.
  std::optional<kube::Watch> watch_;
  std::map<std::string, Slice> slices_;
  std::optional<kube::NamedObject> config_map_;
  std::string cas_;
};

}  // namespace cristat::push
