#pragma once

#include <string>
#include <vector>

#include "agent/model/inventory.h"
#include "proto/cri.pb.h"

// Apply the filters of CRI requests as containerd does. Every part of a filter must match, and an
// ID may be shortened to a unique prefix.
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
