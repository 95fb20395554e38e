#pragma once

#include <string>

#include "agent/base/problems.h"
#include "agent/node/sampler.h"

namespace cristat {

// Looks for the problems of a running agent that no other part would notice, and logs them all.
// It may wait for a disk or a socket, so it runs on the main thread.
class Watchdog {
 public:
  Watchdog(const Sampler& sampler, std::string own_socket, std::string certificate_file)
      : sampler_(sampler),
        own_socket_(std::move(own_socket)),
        certificate_file_(std::move(certificate_file)) {}

  // Call it every few seconds.
  void Check();

 private:
  // Both return what is wrong, or "".
  std::string EndpointFault(const Inventory& inventory) const;
  std::string KubeletRootFault(const Inventory& inventory) const;

  const Sampler& sampler_;
  const std::string own_socket_;
  const std::string certificate_file_;
  MonoTime next_search_;
  ProblemLogger logger_;
};

}  // namespace cristat
