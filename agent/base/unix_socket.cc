#include "agent/base/unix_socket.h"

#include <sys/socket.h>

#include <cerrno>

#include "procfs/descriptor.h"

namespace cristat {

sockaddr_un UnixAddress(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, kLongestSocketPath);
  return address;
}

std::optional<uint64_t> ListenerOf(const std::string& path) {
  const procfs::Descriptor client(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const sockaddr_un address = UnixAddress(path);
  if (connect(client.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    if (errno == EAGAIN) return 0;  // it listens, and its queue is full
    return std::nullopt;
  }
  ucred peer{};
  socklen_t size = sizeof peer;
  getsockopt(client.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.pid;
}

}  // namespace cristat
