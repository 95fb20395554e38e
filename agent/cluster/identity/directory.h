#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/history/profiles/profile.h"
#include "agent/kube/api_client.h"
#include "agent/model/namespace_identity.h"

namespace cristat::cluster {

class Cluster;
class ServerHealth;

// A pod's stay on a node, as the API server saw it.
struct Placement {
  std::string namespace_name;
  std::string namespace_uid;
  std::string pod;
  std::string uid;  // As the node knows it, which differs for a static pod.
  Workload workload;
  std::shared_ptr<const Labels> labels;  // The latest.
  TimeRange span;  // In which it can have had a container running. Open while it still can.
};

// Who each pod is, and where it ran, by the API server's word. Remembers pods for a while after
// they are deleted. Any thread may call, and times are by the cluster's clock.
class Directory {
 public:
  // Starts the watches, on the thread that runs `io`.
  void Start(boost::asio::io_context&, kube::ApiClient&, Cluster&, ServerHealth&) {}  // STUB

  // Returns nothing if there is no such namespace. An error is Unavailable.
  absl::StatusOr<std::optional<NamespaceIdentity>> FindNamespace(const std::string&) const {
    return NamespaceIdentity{};  // STUB
  }

  std::vector<Placement> PlacementsOn(const std::string& /*node*/, TimeRange) const {
    return {};
  }  // STUB

  // Returns the seconds for which PlacementsOn has every pod of the node.
  Spans KnownSpans(const std::string& /*node*/) const { return {}; }  // STUB

  // Each returns false for a node's claim that contradicts what is known. Otherwise it puts the API
  // server's workload and UIDs in place of the node's. `seen` is when the node says that it saw
  // the pod.
  bool Admit(const std::string& /*node*/, Entity& /*pod*/, TimeRange /*seen*/) const {
    return true;
  }                                                                       // STUB
  bool Admit(const std::string& /*node*/, Event&) const { return true; }  // STUB
  bool Admit(const std::string& /*node*/, ProfileKey&, const Profile&) const {
    return true;
  }  // STUB
};

}  // namespace cristat::cluster
