#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "agent/commands/table/columns.h"
#include "agent/model/event.h"
#include "agent/model/pod_filter.h"

namespace cristat::table {

// The finest level that is listed: --fold.
enum class Fold : uint8_t { kContainer, kPod, kWorkload, kNamespace, kNode };
inline constexpr const char* kFoldNames[] = {"container", "pod", "workload", "namespace", "node"};

// Which rows `top`, `history` and `events` show, and in what order. Set by flags and keys.
struct ViewOptions {
  Fold fold = Fold::kContainer;
  const Column* sort = FindColumn(TopColumns(), "cpu");  // Null sorts by name.
  bool reversed = false;
  std::string filter;  // A part of a row's path, in any case.
  PodFilter pods;

  bool HidesAny() const { return !filter.empty() || !pods.SelectsAll(); }
  bool Shows(const Event& event) const;
  Value SortedValue(const Row& row) const { return sort != nullptr ? sort->value(row) : Value(); }

  // Returns the kind of the rows below the node or the total. Without a runtime there are no
  // namespaces.
  Entity::Kind ListedKind(const Moment& moment) const {
    if (fold == Fold::kNode && moment.is_cluster) return Entity::Kind::kNode;
    if (fold == Fold::kNamespace && !moment.is_standalone) return Entity::Kind::kNamespace;
    return fold == Fold::kWorkload ? Entity::Kind::kWorkload : Entity::Kind::kPod;
  }
};

// A row in the tree that is printed: the node or total, then pods or groups, then containers.
struct Item {
  Row row;
  std::string path;  // Such as "NAMESPACE/POD/CONTAINER". Empty for the root.
  std::vector<Item> children;
  std::vector<Item> volumes;  // Only for a pod.
};

std::string PathOf(const Entity& entity, bool is_standalone);

// Returns whether a row comes before another, given each one's value in the sorted column and its
// path.
bool IsListedBefore(const ViewOptions& view, std::pair<Value, absl::string_view> first,
                    std::pair<Value, absl::string_view> second);

// Returns the rows that the view asks for. If it folds pods into groups, those get rows too.
Moment Select(const Moment& moment, const ViewOptions& view);

// Builds the sorted tree from the rows that Select returned. Its root is the node or a cluster's
// total.
Item Arrange(const Moment& selected, const ViewOptions& view);

// Returns the CPU and the memory of the pods in `moment` that `selected` leaves out.
Figures HiddenUse(const Moment& moment, const Moment& selected);

// Returns the CPU and the memory that the node uses outside of all pods.
Figures UseOutsidePods(const Moment& moment);

}  // namespace cristat::table
