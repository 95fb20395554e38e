#pragma once

#include <string>

#include "agent/history/advice/cluster_objects.h"

// Each gives an amount exactly, as Kubernetes reads it.
namespace cristat::recommend {

std::string CpuQuantity(double cores);
std::string MemoryQuantity(double bytes);

inline std::string Quantity(objects::Resource resource, double amount) {
  return resource == objects::Resource::kCpu ? CpuQuantity(amount) : MemoryQuantity(amount);
}

}  // namespace cristat::recommend
