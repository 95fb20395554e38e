#pragma once

#include <memory>
#include <string>

#include "agent/commands/common_flags.h"
#include "agent/commands/remote/cluster.h"
#include "agent/commands/sources/known_names.h"

namespace cristat {

// Returns whether the flags are about a cluster, and not about this machine. An error is
// InvalidArgument.
absl::StatusOr<bool> MeansCluster(const SourceFlags& source, const ViewFlags& view);

// When a command wants rows for the nodes themselves, besides those for pods.
enum class NodeRows : uint8_t {
  kNever,
  kOnRequest,      // Only with --fold node, and then in place of the pods.
  kWherePossible,  // Also along with the pods, if all pods are asked for.
  kForFolding,     // Both kinds of row if all pods are asked for, so the live view can switch.
};

struct OpenedCluster {
  // Returns the cluster's time, since this machine's clock may be the wrong one. Without a cluster
  // it is this machine's.
  WallTime Now() const { return cluster != nullptr ? cluster->Now() : WallNow(); }

  std::shared_ptr<remote::Cluster> cluster;
  std::string namespace_name;  // Empty for all namespaces.
  std::string scope;           // For messages, as in "deploy/web in the namespace shop".
};

// Starts `kubectl proxy`. The cluster gives only the pods that the flags select, except that
// `any_of` is left to the caller. A name that the cluster has never had is an error.
absl::StatusOr<OpenedCluster> OpenCluster(const SourceFlags& source, const ViewFlags& view,
                                          NodeRows nodes, AskedRange asked);

}  // namespace cristat
