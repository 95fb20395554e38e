#include "agent/cli/endpoints.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/base/unix_socket.h"
#include "agent/cli/agent_client.h"
#include "agent/node/collectors/discovery/kubelet.h"
#include "agent/node/runtime/client.h"

namespace cristat {
namespace {

namespace fs = std::filesystem;

// Anyone can make a directory of that name first.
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

// These are the sockets of containerd, k3s and RKE2, k0s, MicroK8s, and CRI-O.
constexpr const char* kDefaultRuntimes[] = {
    "/run/containerd/containerd.sock", "/run/k3s/containerd/containerd.sock",
    "/run/k0s/containerd.sock", "/var/snap/microk8s/common/run/containerd.sock",
    "/run/crio/crio.sock"};

// Returns the socket of the runtime that has kubelet's pods, or "" if that cannot be told.
std::string KubeletsRuntime(const Host& host, const std::string& own_socket) {
  const absl::StatusOr<KubeletEndpoint> kubelet = FindKubeletEndpoint(host);
  if (!kubelet.ok()) return "";
  std::string path = host.Reach(kubelet->socket);
  if (IsSameSocket(path, own_socket)) return "";
  // A runtime that has yet to start has no socket, and is still the one to wait for.
  if (access(path.c_str(), W_OK) != 0 && errno != ENOENT) return "";
  for (const char* usual : kDefaultRuntimes) {
    if (IsSameSocket(path, host.Reach(usual))) return path;
  }
  const absl::StatusOr<std::string> agents = AgentClient(path).FetchRuntimeSocket();
  if (agents.ok()) return agents->empty() ? "" : host.Reach(*agents);
  return absl::IsFailedPrecondition(agents.status()) ? path : "";
}

bool HasPods(const std::string& path) {
  const auto pods = ListPods(path);
  return pods.ok() && !pods->items().empty();
}

std::string FindRuntime(const Host& host, const std::string& own_socket) {
  if (std::string kubelets = KubeletsRuntime(host, own_socket); !kubelets.empty()) return kubelets;
  std::vector<std::string> answering;
  std::string silent;
  for (const char* usual : kDefaultRuntimes) {
    std::string path = host.Reach(usual);
    std::error_code ignored;
    if (!fs::is_socket(path, ignored)) continue;
    if (access(path.c_str(), W_OK) != 0) {
      Log(absl::StrCat("passing over ", path, ", which this user may not use"));
      continue;
    }
    const absl::Status answer = FetchVersion(path).status();
    if (answer.ok()) {
      answering.push_back(path);
    } else if (absl::IsUnimplemented(answer)) {  // The containerd that Docker runs answers so.
      Log(absl::StrCat("passing over ", path, ", which does not serve CRI v1"));
    } else if (silent.empty()) {
      silent = path;  // It may be restarting.
    }
  }
  if (answering.size() > 1) {
    const auto in_use = std::ranges::find_if(answering, HasPods);
    if (in_use != answering.end()) return *in_use;
  }
  return answering.empty() ? silent : answering.front();
}

}  // namespace

absl::StatusOr<v1::VersionResponse> FetchVersion(const std::string& path, Duration timeout) {
  return runtime::Client(path).Call<v1::VersionResponse>(runtime::kRuntimeService, "Version",
                                                         timeout);
}

absl::StatusOr<v1::ListSandboxesResponse> ListPods(const std::string& path) {
  return runtime::Client(path).Call<v1::ListSandboxesResponse>(
      runtime::kRuntimeService, "ListPodSandbox", std::chrono::seconds(2));
}

absl::StatusOr<std::string> ChooseListenPath(const std::string& endpoint) {
  if (!endpoint.empty()) return SocketPath("--listen", endpoint);
  if (geteuid() == 0) return kRootsSocket;
  const char* runtime_folder = std::getenv("XDG_RUNTIME_DIR");
  if (runtime_folder != nullptr && access(runtime_folder, W_OK) == 0) {
    return SocketPath("--listen", absl::StrCat(runtime_folder, "/cristat/cristat.sock"));
  }
  const absl::StatusOr<std::string> folder = PrivateTemporaryFolder();
  return folder.ok() ? SocketPath("--listen", *folder + "/cristat.sock") : folder;
}

absl::StatusOr<std::string> ChooseRuntimePath(const std::string& endpoint, const Host& host,
                                              const std::string& own_socket) {
  if (endpoint == "none") return "";
  if (endpoint == "auto" || endpoint == "wait") return FindRuntime(host, own_socket);
  absl::StatusOr<std::string> path = SocketPath("--runtime-endpoint", endpoint);
  if (path.ok() && !host.root.empty() && path->starts_with(host.root + "/")) {
    path = SocketPath("--runtime-endpoint", host.Reach(path->substr(host.root.size())));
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

absl::StatusOr<std::string> FindAnsweringRuntime(const Host& host, const std::string& own_socket) {
  const auto answers = [](const std::string& path) {
    return ListenerOf(path) && FetchVersion(path).ok();
  };
  if (const std::string kubelets = KubeletsRuntime(host, own_socket); !kubelets.empty()) {
    return answers(kubelets) ? kubelets : "";
  }
  std::vector<std::string> found;
  for (const char* usual : kDefaultRuntimes) {
    const std::string path = host.Reach(usual);
    const auto is_same = [&](const std::string& other) { return IsSameSocket(path, other); };
    if (std::ranges::none_of(found, is_same) && answers(path)) found.push_back(path);
  }
  // Given the wrong one, kubelet would start every pod a second time.
  if (found.size() > 1) {
    std::vector<std::string> in_use;
    std::ranges::copy_if(found, std::back_inserter(in_use), HasPods);
    if (in_use.size() == 1) return in_use.front();
    return absl::FailedPreconditionError(absl::StrCat("--runtime-endpoint wait: both ", found[0],
                                                      " and ", found[1],
                                                      " answer, so name kubelet's"));
  }
  return found.empty() ? "" : found.front();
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
