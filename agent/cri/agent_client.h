#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "agent/cri/client.h"
#include "agent/model/moment_source.h"

namespace cristat {

// Returns the path for --listen, or this user's default if `endpoint` is empty.
absl::StatusOr<std::string> ChooseListenPath(const std::string& endpoint);

// Asks a running `cristat serve` through its socket. The commands get their figures by it, and an
// agent learns by it that kubelet's socket is another agent's. Each call blocks for up to 2 s.
class AgentClient final : public MomentSource {
 public:
  // `endpoint` is the value of --agent. Returns null for "none", and for "auto" if none listens.
  static absl::StatusOr<std::unique_ptr<AgentClient>> Find(const std::string& endpoint);

  // Returns a default socket that this user may not connect to, or "".
  static std::string FindForbidden();

  explicit AgentClient(std::string socket_path) : client_(std::move(socket_path)) {}

  std::string endpoint() const { return "unix://" + client_.socket_path(); }

  // Fails for an agent of an older version.
  absl::StatusOr<Snapshot> FetchPresent() override;

  // Works for an agent of 0.2.0 too. The error is FailedPrecondition if another gRPC server, such
  // as a runtime, listens there.
  absl::StatusOr<AgentStatus> FetchStatus() const;

 private:
  runtime::Client client_;
};

}  // namespace cristat
