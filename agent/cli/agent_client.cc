#include "agent/cli/agent_client.h"

#include <cstdlib>
#include <system_error>
#include <vector>

#include "agent/base/unix_socket.h"
#include "agent/cli/endpoints.h"
#include "agent/history/frame_codec.h"
#include "proto/overview.pb.h"

namespace cristat {
namespace {

constexpr Duration kTimeout = std::chrono::seconds(2);

// The Helm chart puts the socket here on the node.
constexpr const char* kChartSocket = "/run/cristat-daemonset/cristat.sock";

std::vector<std::string> UsualSockets() {
  std::vector<std::string> paths;
  const char* configured = std::getenv("CRISTAT_LISTEN");
  if (const auto own = ChooseListenPath(configured != nullptr ? configured : ""); own.ok()) {
    paths.push_back(*own);
  }
  paths.insert(paths.end(), {kRootsSocket, kChartSocket});
  return paths;
}

}  // namespace

absl::StatusOr<std::unique_ptr<AgentClient>> AgentClient::Find(const std::string& endpoint) {
  if (endpoint == "none") return nullptr;
  if (endpoint != "auto") {
    const absl::StatusOr<std::string> path = SocketPath("--agent", endpoint);
    if (!path.ok()) return path.status();
    return std::make_unique<AgentClient>(*path);
  }
  for (const std::string& path : UsualSockets()) {
    if (ListenerOf(path)) return std::make_unique<AgentClient>(path);
  }
  return nullptr;
}

std::string AgentClient::FindForbidden() {
  for (const std::string& path : UsualSockets()) {
    if (!ListenerOf(path) && errno == EACCES) return path;
  }
  return "";
}

absl::StatusOr<Snapshot> AgentClient::Fetch() {
  const auto reply =
      client_.Call<frame::v1::Snapshot>(runtime::kAgentService, "Snapshot", kTimeout);
  if (reply.ok()) return history::Decode(*reply);
  // An older agent forwards this call to its runtime, or refuses it.
  const bool is_unknown =
      absl::IsUnimplemented(reply.status()) || absl::IsPermissionDenied(reply.status());
  if (is_unknown && FetchRuntimeSocket().ok()) {
    return absl::FailedPreconditionError("that agent is older than this program, so upgrade it");
  }
  return Explain(reply.status());
}

absl::StatusOr<std::string> AgentClient::FetchRuntimeSocket() const {
  const auto reply = client_.Call<v1::Overview>(runtime::kAgentService, "Overview", kTimeout);
  if (!reply.ok()) return Explain(reply.status());
  return reply->runtime_socket();
}

// gRPC's own words do not say why a call failed.
absl::Status AgentClient::Explain(const absl::Status& failure) const {
  if (absl::IsUnimplemented(failure))
    return absl::FailedPreconditionError("what listens there is not cristat");
  if (absl::IsUnavailable(failure) && !ListenerOf(client_.socket_path())) {
    return absl::UnavailableError(std::generic_category().message(errno));
  }
  return failure;
}

}  // namespace cristat
