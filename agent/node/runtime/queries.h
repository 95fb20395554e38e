#pragma once

#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "agent/model/reported.h"
#include "agent/node/runtime/client.h"

// Single questions to the runtime, whose answers are needed by folders that know nothing of gRPC.
namespace cristat::runtime {

// Returns nothing if the runtime does not answer in time.
std::optional<ReportedFilesystems> FetchFilesystems(const Client& client);

// Returns the running containers by their IDs. It may take the runtime many seconds.
absl::StatusOr<std::map<std::string, ReportedUsage>> FetchUsage(const Client& client);

}  // namespace cristat::runtime
