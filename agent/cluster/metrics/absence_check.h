#pragma once

#include "absl/status/status.h"
#include "agent/cluster/cluster.h"

namespace cristat::cluster {

// Checks, for one answer, whether a lack of figures means "there is nothing" or "the server does
// not know". An empty list or a 404 says the first, so it may be given only while status() is OK.
class AbsenceCheck {
 public:
  AbsenceCheck(const Cluster& cluster, MonoTime now) : is_stale_(cluster.is_stale()), now_(now) {}

  // Call it for each selected node that has no figures, and the node of each such pod.
  void NoteMissing(const Node& node) {
    if (has_silent_node_) return;
    const std::shared_ptr<const NodeObject> object = node.object();
    has_silent_node_ = object && object->is_ready && !node.Read(now_);
  }

  // Returns Unavailable, with the cause, if the server cannot know.
  absl::Status status() const {
    if (is_stale_)
      return absl::UnavailableError("this replica has yet to catch up with the API server");
    if (!has_silent_node_) return absl::OkStatus();
    return absl::UnavailableError("there are no figures from a ready node's agent or its kubelet");
  }

 private:
  const bool is_stale_;
  const MonoTime now_;
  bool has_silent_node_ = false;
};

}  // namespace cristat::cluster
