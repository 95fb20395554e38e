#pragma once

#include <string>

#include "agent/model/event.h"
#include "agent/model/label_selector.h"
#include "agent/model/moment.h"

namespace cristat {

// Selects pods for the commands and for an agent's answers. A pod must meet every member that is
// not empty.
struct PodFilter {
  std::string namespace_name;
  LabelSelector selector;
  std::string pod;
  Workload workload;
  // A pod must be one of these or belong to one. Without a name, any of that kind will do.
  std::vector<Workload> any_of;
  // Also selects a pod that may be of `workload`, if the node had to guess. The server decides.
  bool keeps_guesses = false;

  bool SelectsAll() const {
    return namespace_name.empty() && selector.empty() && pod.empty() && workload.kind.empty() &&
           any_of.empty();
  }

  bool Selects(const Entity& entity) const;  // False for all but pods.
  bool Selects(const Event& event) const;

  // Returns the rows of the selected pods, and those of their containers and volumes.
  std::vector<Row> RowsOf(const Moment& moment) const;
};

// Returns a kind such as "Deployment" for "deploy", "deployments" or "deployments.v1.apps", or "".
std::string ParseKind(absl::string_view word);

// Returns whether `typed` is the kind or its plural, in any case.
bool NamesKind(absl::string_view typed, absl::string_view kind);

// Reads a name as kubectl takes it, such as "web-1", "pod/web-1" or "deploy/web". A pod and a node
// come back with the kinds "Pod" and "Node". A custom kind keeps the spelling that was typed, so
// compare it by NamesKind. An error is InvalidArgument.
absl::StatusOr<Workload> ParseObjectName(absl::string_view text);

}  // namespace cristat
