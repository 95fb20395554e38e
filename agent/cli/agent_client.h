#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "agent/model/frame_source.h"
#include "agent/node/runtime/client.h"

namespace cristat {

// Takes frames from a running `cristat serve`, through its socket.
class AgentClient final : public FrameSource {
 public:
  // `endpoint` is the value of --agent. It returns null for "none", and for "auto" if none listens.
  static absl::StatusOr<std::unique_ptr<AgentClient>> Find(const std::string& endpoint);

  // Returns a usual socket that this user may not try, or "".
  static std::string FindForbidden();

  explicit AgentClient(std::string socket_path) : client_(std::move(socket_path)) {}

  std::string endpoint() const { return "unix://" + client_.socket_path(); }

  absl::StatusOr<Snapshot> Fetch() override;
  std::string Origin() const override { return "from " + endpoint(); }

  // Returns the socket of the agent's runtime, as the node names it. An agent of any version
  // answers this. The error is FailedPrecondition if another gRPC server listens there.
  absl::StatusOr<std::string> FetchRuntimeSocket() const;

 private:
  absl::Status Explain(const absl::Status& failure) const;

  runtime::Client client_;
};

}  // namespace cristat
