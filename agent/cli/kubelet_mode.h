#pragma once

#include <string>

#include "agent/check/finding.h"
#include "agent/model/host.h"

namespace cristat {

// How kubelet reaches the runtime.
struct KubeletMode {
  std::string name;          // It is "inline" through cristat, "side" without it, or "" if unknown.
  std::string agent_socket;  // When inline, this is where this process finds that cristat.
  check::Finding finding;
};

KubeletMode FindKubeletMode(const Host& host);

}  // namespace cristat
