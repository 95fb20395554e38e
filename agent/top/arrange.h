#pragma once

#include <cstdint>
#include <string>

#include "agent/top/columns.h"

namespace cristat::top {

// Names the finest things that are listed.
enum class Fold : uint8_t { kContainer, kPod, kNamespace };
inline constexpr const char* kFoldNames[] = {"container", "pod", "namespace"};

// This holds what the user has asked to see.
struct ViewOptions {
  Fold fold = Fold::kContainer;
  const Column* sort = FindColumn("cpu");  // Null sorts by name.
  bool reversed = false;
  std::string filter;
};

// Returns the node, with its pods or namespaces filtered and sorted.
Item Arrange(const Frame& frame, const ViewOptions& view);

}  // namespace cristat::top
