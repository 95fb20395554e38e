#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "agent/model/event.h"
#include "agent/model/label_selector.h"
#include "agent/top/columns.h"

namespace cristat::top {

// Names the finest things that are listed.
enum class Fold : uint8_t { kContainer, kPod, kWorkload, kNamespace };
inline constexpr const char* kFoldNames[] = {"container", "pod", "workload", "namespace"};

// This holds what the user has asked to see.
struct ViewOptions {
  Fold fold = Fold::kContainer;
  const Column* sort = FindColumn(TopColumns(), "cpu");  // Null sorts by name.
  bool reversed = false;
  std::string filter;
  std::string namespace_name;  // It is empty for all.
  LabelSelector selector;

  bool HidesAny() const { return !filter.empty() || !namespace_name.empty() || !selector.empty(); }
  bool Shows(const Event& event) const;

  // Returns the kind of the rows right below the node. Without a runtime there are no namespaces.
  Entity::Kind ListedKind(const Moment& moment) const {
    if (fold == Fold::kNamespace && !moment.is_standalone) return Entity::Kind::kNamespace;
    return fold == Fold::kWorkload ? Entity::Kind::kWorkload : Entity::Kind::kPod;
  }
};

// This is the node, a namespace, a workload, a pod, a container or a volume, in its place in a
// list.
struct Item {
  Row row;
  std::string path;  // It is such as "NAMESPACE/POD/CONTAINER", and empty for the node.
  std::vector<Item> children;
  std::vector<Item> volumes;  // Only a pod has these.
};

std::string PathOf(const Entity& entity, bool is_standalone);

// Returns the rows that the view asks for. If it folds pods into groups, those get rows too.
Moment Select(const Moment& moment, const ViewOptions& view);

// Adds a row for each namespace and each workload.
Moment WithGroups(Moment moment);

// Returns the node, with the rows that Select has given folded and sorted below it.
Item Arrange(const Moment& selected, const ViewOptions& view);

// Returns the CPU and the memory of the pods in `moment` that `selected` leaves out.
Figures HiddenUse(const Moment& moment, const Moment& selected);

// Returns the CPU and the memory that the node uses outside of all pods.
Figures UseOutsidePods(const Moment& moment);

}  // namespace cristat::top
