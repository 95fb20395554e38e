#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "agent/base/descriptor.h"

namespace cristat::remote {

// A private folder for the socket of `kubectl proxy`, and a process that cleans up once this object
// or this process has ended, even by SIGKILL. Behind a wrapper script the proxy is no child of
// ours, and would otherwise run on with the user's credentials.
class ProxyGuard {
 public:
  static absl::StatusOr<std::unique_ptr<ProxyGuard>> Start();
  ProxyGuard(const ProxyGuard&) = delete;
  ~ProxyGuard();

  std::string socket_path() const { return folder_ + "/proxy"; }

  // The guard ends the processes that have this argument, which are the proxy and its wrappers. It
  // spares their other children, such as a browser that was opened to log in.
  std::string socket_argument() const { return "--unix-socket=" + socket_path(); }

  void RemoveFolder() const;

 private:
  explicit ProxyGuard(std::string folder) : folder_(std::move(folder)) {}

  [[noreturn]] void Guard(int lifeline) const;

  const std::string folder_;
  pid_t pid_ = -1;
  Descriptor lifeline_;  // The guard acts when this end of a pipe closes.
};

}  // namespace cristat::remote
