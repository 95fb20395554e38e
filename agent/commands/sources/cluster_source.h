#pragma once

#include <memory>
#include <string>

#include "agent/commands/remote/cluster.h"
#include "agent/commands/sources/source_flags.h"
#include "agent/commands/view_flags.h"

namespace cristat {

// Returns whether the flags are about a cluster, and not about this machine. An error is
// InvalidArgument.
absl::StatusOr<bool> MeansCluster(const SourceFlags& source, const ViewFlags& view);

// Says when a command wants to hear of the nodes themselves.
enum class NodeRows : uint8_t {
  kNever,
  kOnRequest,      // They then take the place of the pods.
  kWherePossible,  // They go along with the pods of all namespaces.
  kForFolding,     // This is the same, and the pods also go along with the nodes.
};

struct OpenedCluster {
  std::shared_ptr<remote::Cluster> cluster;
  std::string namespace_name;  // It is empty for all.
  std::string scope;           // It is such as "deploy/web in the namespace shop".
};

// The cluster gives only the pods that the flags select, except that `any_of` is left to the
// caller. A name that it has never had is an error.
absl::StatusOr<OpenedCluster> OpenCluster(const SourceFlags& source, const ViewFlags& view,
                                          NodeRows nodes, TimeRange asked);

}  // namespace cristat
