#include "agent/cli/agent_client.h"

#include <cstdlib>
#include <system_error>
#include <vector>

#include "agent/base/unix_socket.h"
#include "agent/cli/endpoints.h"

namespace cristat {
namespace {

// Where the Helm chart puts the socket on the node.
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

absl::StatusOr<v1::Overview> AgentClient::Fetch() const {
  auto overview =
      client_.Call<v1::Overview>(runtime::kAgentService, "Overview", std::chrono::seconds(2));
  if (absl::IsUnimplemented(overview.status())) {
    return absl::FailedPreconditionError("what listens there is not cristat");
  }
  // gRPC's own words do not say why.
  if (absl::IsUnavailable(overview.status()) && !ListenerOf(client_.socket_path())) {
    return absl::UnavailableError(std::generic_category().message(errno));
  }
  return overview;
}

}  // namespace cristat
