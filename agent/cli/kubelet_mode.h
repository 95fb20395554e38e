#pragma once

#include <string>

#include "agent/model/finding.h"
#include "agent/node/collectors/host.h"

namespace cristat {

// Says how kubelet reaches the runtime.
struct KubeletMode {
  std::string name;          // It is "inline" through cristat, "side" without it, or "" if unknown.
  std::string agent_socket;  // When inline, this is where this process finds that cristat.
  Finding finding;
};

KubeletMode FindKubeletMode(const Host& host);

}  // namespace cristat
