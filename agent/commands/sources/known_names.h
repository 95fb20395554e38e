#pragma once

#include <string>

#include "agent/commands/common_flags.h"
#include "agent/history/recording.h"
#include "agent/kube/api.h"

// Tells a misspelt namespace, pod or workload from one that has nothing to show. A name is known if
// it exists now, or is anywhere in the recording.
namespace cristat {

// Returns the times that the flags ask for, given the cluster's present time.
using AskedRange = absl::FunctionRef<TimeRange(WallTime now)>;

// Searches the last 31 days, and the time that was `asked` for. `namespace_name` is empty for all.
absl::Status CheckNamesInCluster(const ViewFlags& view, const std::string& namespace_name,
                                 AskedRange asked, kube::Api& api);

// `recording` may be null.
absl::Status CheckNamesOnNode(const ViewFlags& view, const Moment& present, Recording* recording);

// Returns whether an error of those two means an unknown name, as opposed to a failure to find out.
bool IsUnknownName(const absl::Status& status);

}  // namespace cristat
