#include "agent/cli/endpoints.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/base/unix_socket.h"
#include "agent/runtime/client.h"

namespace cristat {
namespace {

namespace fs = std::filesystem;

// Anyone can make a folder of that name first.
absl::StatusOr<std::string> PrivateTemporaryFolder() {
  const char* base = std::getenv("TMPDIR");
  const std::string folder =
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

constexpr const char* kUsualRuntimes[] = {"/run/containerd/containerd.sock",
                                          "/run/k3s/containerd/containerd.sock",
                                          "/run/crio/crio.sock"};

std::string FindRuntime(const std::string& host_root) {
  std::string silent;
  for (const char* usual : kUsualRuntimes) {
    std::string path = host_root + usual;
    std::error_code ignored;
    if (!fs::is_socket(path, ignored)) continue;
    if (access(path.c_str(), W_OK) != 0) {
      Log(absl::StrCat("passing over ", path, ", which this user may not use"));
      continue;
    }
    const absl::Status answer = Greet(path).status();
    if (answer.ok()) return path;
    if (absl::IsUnimplemented(answer)) {  // as in the containerd that Docker runs
      Log(absl::StrCat("passing over ", path, ", which does not serve CRI v1"));
    } else if (silent.empty()) {
      silent = path;  // It may be restarting.
    }
  }
  return silent;
}

}  // namespace

absl::StatusOr<v1::VersionResponse> Greet(const std::string& path, Duration timeout) {
  return runtime::Client(path).Call<v1::VersionResponse>(runtime::kRuntimeService, "Version",
                                                         timeout);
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

absl::StatusOr<std::string> ChooseRuntimePath(const std::string& endpoint,
                                              const std::string& host_root) {
  if (endpoint == "none") return "";
  if (endpoint == "auto" || endpoint == "wait") return FindRuntime(host_root);
  absl::StatusOr<std::string> path = SocketPath("--runtime-endpoint", endpoint);
  if (!path.ok()) return path;
  // One that is missing is waited for; these will not mend themselves.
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

absl::StatusOr<std::string> FindAnsweringRuntime(const std::string& host_root) {
  std::string found;
  for (const char* usual : kUsualRuntimes) {
    const std::string path = host_root + usual;
    if (!ListenerOf(path) || IsSameSocket(path, found) || !Greet(path).ok()) continue;
    // Given the wrong one, kubelet would start every pod a second time.
    if (!found.empty()) {
      return absl::FailedPreconditionError(absl::StrCat(
          "--runtime-endpoint wait: both ", found, " and ", path, " answer, so name kubelet's"));
    }
    found = path;
  }
  return found;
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
