#pragma once

#include <string>

#include "agent/recommend/advice.h"

// The formats of `cristat recommend`.
namespace cristat::recommend {

std::string AsTable(const Report& report);
std::string AsJson(const Report& report);

// Returns a partial manifest for each workload that should change, for a server-side apply.
std::string AsPatches(const Report& report);

// These give an amount exactly, as Kubernetes reads it.
std::string CpuQuantity(double cores);
std::string MemoryQuantity(double bytes);

// Returns "NAMESPACE/KIND/WORKLOAD/CONTAINER" as one word of ASCII.
std::string PathOf(const ProfileKey& key);

}  // namespace cristat::recommend
