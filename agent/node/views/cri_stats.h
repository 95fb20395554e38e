#pragma once

#include <string>
#include <vector>

#include "agent/model/frame.h"
#include "agent/node/views/per_target.h"
#include "agent/node/views/selection.h"

namespace cristat {

class WireWriter;

// Encode the replies of ListContainers and ListPodSandbox when there is no runtime to forward them
// to. Everything that is listed then is running.
std::string EncodeContainerList(const Inventory& inventory,
                                const v1::ListContainersRequest::Filter& filter);
std::string EncodeSandboxList(const Inventory& inventory,
                              const v1::ListSandboxesRequest::Filter& filter);

// Encodes the Protobuf replies of the CRI's container and pod stats calls from a frame. Caches each
// target's encoded attributes between calls, so it is not thread-safe.
class CriStatsEncoder {
 public:
  void EncodeContainers(const Frame& frame, const std::vector<SelectedContainer>& containers,
                        std::string& reply);
  void EncodePods(const Frame& frame, const std::vector<const Pod*>& pods, std::string& reply);

 private:
  void WriteContainer(const Frame& frame, const Container& container, int field, WireWriter& out);
  void WritePod(const Frame& frame, const Pod& pod, WireWriter& out);

  PerTarget<std::string> attributes_;
};

}  // namespace cristat
