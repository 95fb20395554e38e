#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/base/descriptor.h"
#include "agent/base/wakeup.h"

namespace cristat::serve {

// Listens on cristat's own Unix socket. gRPC would take the path over from whoever has it, and
// leave it open to all for a moment.
class CriListener {
 public:
  // Takes the socket that systemd has passed, if any. Otherwise makes one at `path` that only its
  // owner can use, unless another process serves there.
  static absl::StatusOr<std::unique_ptr<CriListener>> Open(const std::string& path);

  ~CriListener() { Stop(); }

  const std::string& path() const { return path_; }
  bool is_inherited() const { return is_inherited_; }

  // Passes each new connection to `take`, on a thread of its own. That thread also makes the socket
  // again if its file is removed.
  void Start(std::function<void(Descriptor)> take);

  // Later connections fail, or with systemd's socket wait for the next cristat.
  void Stop();

 private:
  struct Connection {
    int fd;
    uint64_t inode;
    pid_t peer;  // 0 for a process in a PID namespace that this one cannot see.
  };

  absl::Status Bind();
  void RestorePath();
  void Accept(const std::function<void(Descriptor)>& take);
  bool HasRoomFor(const Descriptor& connection);

  std::string path_;
  bool is_inherited_ = false;
  uint64_t inode_ = 0;
  Descriptor lock_;  // Held only if the socket was made here.
  Descriptor socket_;
  std::vector<Connection> connections_;
  std::atomic<bool> stopping_ = false;
  Wakeup wakeup_;
  std::thread thread_;
};

}  // namespace cristat::serve
