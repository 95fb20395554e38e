#include "agent/node/find_runtime.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/base/unix_socket.h"
#include "agent/cri/agent_client.h"
#include "agent/node/collectors/discovery/kubelet.h"
#include "agent/node/runtime/queries.h"

namespace cristat {
namespace {

namespace fs = std::filesystem;

// The sockets of containerd, k3s and RKE2, k0s, MicroK8s, and CRI-O.
constexpr const char* kDefaultRuntimes[] = {
    "/run/containerd/containerd.sock", "/run/k3s/containerd/containerd.sock",
    "/run/k0s/containerd.sock", "/var/snap/microk8s/common/run/containerd.sock",
    "/run/crio/crio.sock"};

// Returns the socket of the runtime that has kubelet's pods, or "" if that cannot be told.
std::string KubeletsRuntime(const Host& host, const std::string& own_socket) {
  const absl::StatusOr<KubeletEndpoint> kubelet = FindKubeletEndpoint(host);
  if (!kubelet.ok()) return "";
  std::string path = host.LocalPath(kubelet->socket);
  if (IsSameSocket(path, own_socket)) return "";
  // A runtime that has yet to start has no socket, and is still the one to wait for.
  if (access(path.c_str(), W_OK) != 0 && errno != ENOENT) return "";
  for (const char* socket : kDefaultRuntimes) {
    if (IsSameSocket(path, host.LocalPath(socket))) return path;
  }
  const absl::StatusOr<AgentStatus> agent = AgentClient(path).FetchStatus();
  if (agent.ok()) return agent->runtime_socket.empty() ? "" : host.LocalPath(agent->runtime_socket);
  return absl::IsFailedPrecondition(agent.status()) ? path : "";
}

// Unimplemented means a server without CRI v1, such as the containerd that Docker runs.
absl::Status PingRuntime(const std::string& path) {
  return ListenerOf(path) ? runtime::FetchVersion(path).status() : absl::UnavailableError("");
}

bool HasPods(const std::string& path) {
  const auto pods = runtime::ListPods(path);
  return pods.ok() && !pods->items().empty();
}

struct FoundRuntime {
  std::string path;   // The best guess, which may not answer yet. Empty if there is none.
  std::string rival;  // Another runtime that is just as likely to be kubelet's, or empty.
};

FoundRuntime FindRuntime(const Host& host, const std::string& own_socket, bool logs) {
  if (std::string path = KubeletsRuntime(host, own_socket); !path.empty()) return {path};
  std::vector<std::string> answering;
  std::string silent;
  for (const char* socket : kDefaultRuntimes) {
    const std::string path = host.LocalPath(socket);
    const auto is_same = [&](const std::string& other) { return IsSameSocket(path, other); };
    std::error_code ignored;
    if (!fs::is_socket(path, ignored) || std::ranges::any_of(answering, is_same)) continue;
    if (access(path.c_str(), W_OK) != 0) {
      if (logs) Log(absl::StrCat("passing over ", path, ", which this user may not use"));
    } else if (const absl::Status answer = PingRuntime(path); answer.ok()) {
      answering.push_back(path);
    } else if (absl::IsUnimplemented(answer)) {
      if (logs) Log(absl::StrCat("passing over ", path, ", which does not serve CRI v1"));
    } else if (silent.empty()) {
      silent = path;  // It may be restarting.
    }
  }
  if (answering.size() < 2) return {answering.empty() ? silent : answering.front()};
  std::vector<std::string> in_use;
  std::ranges::copy_if(answering, std::back_inserter(in_use), HasPods);
  const std::vector<std::string>& likely = in_use.empty() ? answering : in_use;
  return {likely[0], likely.size() > 1 ? likely[1] : ""};
}

absl::StatusOr<std::string> AwaitRuntime(const Host& host, const std::string& own_socket,
                                         const std::function<bool()>& pause) {
  for (bool is_first = true;; is_first = false) {
    const auto [path, rival] = FindRuntime(host, own_socket, /*logs=*/is_first);
    // Given the wrong one, kubelet would start every pod a second time.
    if (!rival.empty()) {
      return absl::FailedPreconditionError(absl::StrCat(
          "--runtime-endpoint wait: both ", path, " and ", rival, " answer, so name kubelet's"));
    }
    if (!path.empty() && PingRuntime(path).ok()) return path;
    if (is_first) Log("waiting for the runtime to answer on kubelet's socket or a usual one");
    if (!pause()) return absl::CancelledError("");
  }
}

}  // namespace

absl::StatusOr<std::string> ChooseRuntimePath(const std::string& endpoint, const Host& host,
                                              const std::string& own_socket,
                                              const std::function<bool()>& pause) {
  if (endpoint == "none") return "";
  if (endpoint == "wait" && pause) return AwaitRuntime(host, own_socket, pause);
  if (endpoint == "auto" || endpoint == "wait") {
    return FindRuntime(host, own_socket, /*logs=*/true).path;
  }
  absl::StatusOr<std::string> path = SocketPath("--runtime-endpoint", endpoint);
  if (path.ok() && !host.root.empty() && path->starts_with(host.root + "/")) {
    path = SocketPath("--runtime-endpoint", host.LocalPath(path->substr(host.root.size())));
  }
  if (!path.ok()) return path;
  // A missing socket is waited for, but these two faults will not mend themselves.
  std::error_code error;
  const fs::file_status status = fs::status(*path, error);
  if (fs::exists(status) && !fs::is_socket(status)) {
    return absl::FailedPreconditionError(
        absl::StrCat("--runtime-endpoint ", endpoint, ": it is not a socket"));
  }
  if (access(path->c_str(), W_OK) != 0 && errno == EACCES) {
    return absl::PermissionDeniedError(
        absl::StrCat("--runtime-endpoint ", endpoint, ": this user may not use it"));
  }
  return path;
}

bool IsSameSocket(const std::string& first, const std::string& second) {
  struct stat a {};
  struct stat b {};
  if (stat(first.c_str(), &a) == 0 && stat(second.c_str(), &b) == 0) {
    return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
  }
  std::error_code error;
  const fs::path canonical = fs::weakly_canonical(first, error);
  return !error && canonical == fs::weakly_canonical(second, error);
}

}  // namespace cristat
