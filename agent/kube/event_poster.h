#pragma once

#include <memory>
#include <string>

#include "agent/model/event.h"

namespace cristat::kube {

// Returns the JSON of a core v1 Event about the event's pod, or else about the node.
// `nonce` makes its name unique.
std::string EventJson(const Event& event, const std::string& node_name, uint64_t nonce);

// Posts events to the API server, from a thread of its own. What the rate limits or a full queue
// keep out is dropped, since the log and the recording have it. A failure is Problem::kEvents.
class EventPoster {
 public:
  // With an empty `kubeconfig` it uses the pod's service account.
  EventPoster(const std::string& kubeconfig, std::string node_name);
  ~EventPoster();

  // Never waits. Any thread may call.
  void Post(Event event);

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace cristat::kube
