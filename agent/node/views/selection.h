#pragma once

#include <string>
#include <vector>

#include "agent/model/inventory.h"
#include "proto/cri.pb.h"

// These apply CRI filters as containerd does. Every part must match, and the start of an ID stands
// for that ID if it is the start of no other.
namespace cristat {

using WantedLabels = google::protobuf::RepeatedPtrField<v1::Pair>;

struct SelectedContainer {
  const Pod* pod;
  const Container* container;
};

std::vector<SelectedContainer> SelectContainers(const Inventory& inventory, const std::string& id,
                                                const std::string& sandbox_id,
                                                const WantedLabels& labels);

// Selects only among the pods that are ready.
std::vector<const Pod*> SelectPods(const Inventory& inventory, const std::string& id,
                                   const WantedLabels& labels);

}  // namespace cristat
