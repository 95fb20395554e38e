#pragma once

#include <optional>
#include <string>

#include "agent/cluster/identity/directory.h"
#include "proto/push.pb.h"

namespace cristat::cluster {

// Cuts the facts of one node's pods into notices for its agent: all at first, and then the changes.
// Each stream of the PushServer has one.
class PodFeed {
 public:
  // A stream's buffers never shrink, so a large notice would cost memory for each node.
  static constexpr size_t kPieceBytes = 2 << 10;

  explicit PodFeed(std::string node) : node_(std::move(node)) {}

  // Returns the next serialized notice, or nothing if the agent is up to date.
  std::optional<std::string> Next(const Directory& directory) {
    if (update_.empty()) update_ = directory.PodUpdateFor(node_, revision_);
    if (update_.empty()) return std::nullopt;
    push::v1::Notice notice;
    notice.set_pod_update(update_.substr(sent_, kPieceBytes));
    sent_ += kPieceBytes;
    if (sent_ >= update_.size()) {
      notice.set_ends_pod_update(true);
      std::string().swap(update_);
      sent_ = 0;
    }
    return notice.SerializeAsString();
  }

 private:
  const std::string node_;
  uint64_t revision_ = 0;
  std::string update_;
  size_t sent_ = 0;
};

}  // namespace cristat::cluster
