#pragma once

#include <array>
#include <string>
#include <vector>

#include "agent/cluster/api_request.h"
#include "agent/cluster/cluster.h"
#include "agent/net/message.h"

namespace cristat::cluster {

// An entry of an API's discovery document.
struct ApiResource {
  std::string name;
  bool is_namespaced;
  const char* kind;
  bool can_list;
  const char* singular_name = "";
};

// One group of Kubernetes' metrics APIs.
struct MetricsApi {
  const char* group;
  std::array<absl::string_view, 2> versions;  // The second may be empty.
  std::vector<ApiResource> (*resources)();
  net::Response (*answer)(const ApiRequest& request, const Cluster& cluster, MonoTime now);
};

extern const MetricsApi kResourceMetrics;
extern const MetricsApi kCustomMetrics;
extern const MetricsApi kExternalMetrics;

}  // namespace cristat::cluster
