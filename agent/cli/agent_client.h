#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "agent/runtime/client.h"
#include "proto/overview.pb.h"

namespace cristat {

// A running `cristat serve`, as `top` and `check` see it.
class AgentClient {
 public:
  // `endpoint` is the value of --agent. Null for "none", and for "auto" if none listens.
  static absl::StatusOr<std::unique_ptr<AgentClient>> Find(const std::string& endpoint);

  // Returns a usual socket that this user may not try, or "".
  static std::string FindForbidden();

  explicit AgentClient(std::string socket_path) : client_(std::move(socket_path)) {}

  std::string endpoint() const { return "unix://" + client_.socket_path(); }

  // The error is FailedPrecondition if another gRPC server listens there.
  absl::StatusOr<v1::Overview> Fetch() const;

 private:
  runtime::Client client_;
};

}  // namespace cristat
