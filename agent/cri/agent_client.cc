#include "agent/cri/agent_client.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <system_error>
#include <vector>

#include "absl/strings/str_cat.h"
#include "agent/base/unix_socket.h"
#include "agent/history/wire/snapshot_messages.h"

namespace cristat {
namespace {

// The default of --listen for root, and where the Helm chart puts the socket on the node.
constexpr const char* kRootSocket = "/run/cristat/cristat.sock";
constexpr const char* kChartSocket = "/run/cristat-daemonset/cristat.sock";

// Checks the owner and the mode, because any user can make a folder of that name first.
absl::StatusOr<std::string> PrivateTemporaryFolder() {
  const char* base = std::getenv("TMPDIR");
  std::string folder =
      absl::StrCat(base != nullptr && base[0] == '/' ? base : "/tmp", "/cristat-", geteuid());
  mkdir(folder.c_str(), 0700);
  struct stat status {};
  if (lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) ||
      status.st_uid != geteuid() || (status.st_mode & 077) != 0) {
    return absl::FailedPreconditionError(
        absl::StrCat(folder, " cannot be made a private folder: name a socket with --listen"));
  }
  return folder;
}

std::vector<std::string> DefaultSockets() {
  std::vector<std::string> paths;
  const char* configured = std::getenv("CRISTAT_LISTEN");
  if (const auto own = ChooseListenPath(configured != nullptr ? configured : ""); own.ok()) {
    paths.push_back(*own);
  }
  paths.insert(paths.end(), {kRootSocket, kChartSocket});
  return paths;
}

absl::StatusOr<snapshot::v1::Snapshot> CallAgent(const runtime::Client& client) {
  snapshot::v1::Request request;
  request.set_format(snapshot::kFormat);
  auto reply = client.Call<snapshot::v1::Snapshot>(runtime::kAgentService, "Snapshot", 2s,
                                                   request.SerializeAsString());
  // gRPC's own messages do not say why a call failed.
  if (absl::IsUnimplemented(reply.status())) {
    return absl::FailedPreconditionError("what listens there is not cristat");
  }
  if (absl::IsUnavailable(reply.status()) && !ListenerOf(client.socket_path())) {
    return absl::UnavailableError(std::generic_category().message(errno));
  }
  return reply;
}

}  // namespace

absl::StatusOr<std::string> ChooseListenPath(const std::string& endpoint) {
  if (!endpoint.empty()) return SocketPath("--listen", endpoint);
  if (geteuid() == 0) return kRootSocket;
  const char* runtime_folder = std::getenv("XDG_RUNTIME_DIR");
  if (runtime_folder != nullptr && access(runtime_folder, W_OK) == 0) {
    return SocketPath("--listen", absl::StrCat(runtime_folder, "/cristat/cristat.sock"));
  }
  const absl::StatusOr<std::string> folder = PrivateTemporaryFolder();
  return folder.ok() ? SocketPath("--listen", *folder + "/cristat.sock") : folder;
}

absl::StatusOr<std::unique_ptr<AgentClient>> AgentClient::Find(const std::string& endpoint) {
  if (endpoint == "none") return nullptr;
  if (endpoint != "auto") {
    const absl::StatusOr<std::string> path = SocketPath("--agent", endpoint);
    if (!path.ok()) return path.status();
    return std::make_unique<AgentClient>(*path);
  }
  for (const std::string& path : DefaultSockets()) {
    if (ListenerOf(path)) return std::make_unique<AgentClient>(path);
  }
  return nullptr;
}

std::string AgentClient::FindForbidden() {
  for (const std::string& path : DefaultSockets()) {
    if (!ListenerOf(path) && errno == EACCES) return path;
  }
  return "";
}

absl::StatusOr<Snapshot> AgentClient::FetchPresent() {
  const auto reply = CallAgent(client_);
  if (!reply.ok()) return reply.status();
  if (reply->has_moment()) return snapshot::Decode(*reply);
  return absl::FailedPreconditionError("that agent is older than this program, so upgrade it");
}

absl::StatusOr<AgentStatus> AgentClient::FetchStatus() const {
  const auto reply = CallAgent(client_);
  if (!reply.ok()) return reply.status();
  return snapshot::Decode(reply->agent());
}

}  // namespace cristat
