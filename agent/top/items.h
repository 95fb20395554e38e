#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "agent/top/columns.h"
#include "proto/overview.pb.h"

namespace cristat::top {

// The finest things that are listed.
enum class Fold : uint8_t { kContainer, kPod, kNamespace };
inline constexpr const char* kFoldNames[] = {"container", "pod", "namespace"};

// What the user has asked to see.
struct Choice {
  Fold fold = Fold::kContainer;
  const Column* sort = FindColumn("cpu");  // null for by name
  bool reversed = false;
  std::string filter;
};

// The node, a namespace, a pod or a container.
struct Item {
  std::string path;  // such as "NAMESPACE/POD/CONTAINER"; empty for the node
  std::string namespace_name;
  std::string name;
  std::string id;
  v1::Figures figures;
  std::vector<Item> children;
};

// The node, with its pods or namespaces filtered and sorted.
Item Arrange(const v1::Overview& overview, const Choice& choice);

}  // namespace cristat::top
