#pragma once

#include <memory>
#include <string>

#include "agent/node/query/responder.h"

namespace cristat::push {

// Pushes the node's usage to every replica of `cristat apiserver`, each second, on a thread of its
// own, and answers their queries. What goes wrong becomes a Problem, and is tried again.
class Pusher {
 public:
  static constexpr size_t kThreads = 1 + query::Responder::kThreads;

  struct Options {
    std::string namespace_name;  // These two name the replicas' Service.
    std::string service;
    std::string ca_file;  // If it is empty, the CAs come from the ConfigMap of the Service's name.
    std::string token_file;
    std::string kubeconfig;
  };

  // Make it when sampling starts, so that it takes each frame just after that second's sweeps.
  // `take_pods` gets what each replica says of the node's pods, on the pusher's thread, and
  // `take_window` the longest window that any wants.
  Pusher(Options options, query::Responder::Sources sources,
         std::function<void(PodUpdate)> take_pods, std::function<void(Duration)> take_window);
  ~Pusher();

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace cristat::push
