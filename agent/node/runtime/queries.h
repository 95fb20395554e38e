#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "agent/cri/client.h"
#include "agent/model/reported.h"
#include "proto/cri.pb.h"

// Single questions to the runtime, whose answers are needed by folders that know nothing of gRPC.
namespace cristat::runtime {

// Both connect anew, for a socket that may not be the agent's runtime.
absl::StatusOr<v1::VersionResponse> FetchVersion(const std::string& path, Duration timeout = 2s);
absl::StatusOr<v1::ListSandboxesResponse> ListPods(const std::string& path);

// Returns nothing if the runtime does not answer in time.
std::optional<ReportedFilesystems> FetchFilesystems(const Client& client);

// Returns the running containers by their IDs. It may take the runtime many seconds.
absl::StatusOr<UsageReadings> FetchUsage(const Client& client);

}  // namespace cristat::runtime
