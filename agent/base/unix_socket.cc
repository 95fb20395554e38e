#include "agent/base/unix_socket.h"

#include <sys/socket.h>

#include <cerrno>

namespace cristat {

sockaddr_un UnixAddress(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, kLongestSocketPath);
  return address;
}

procfs::Descriptor ConnectTo(const std::string& path) {
  procfs::Descriptor client(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const sockaddr_un address = UnixAddress(path);
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  if (client && connect(client.get(), generic, sizeof address) == 0) return client;
  return {};
}

std::optional<uint64_t> ListenerOf(const std::string& path) {
  const procfs::Descriptor client = ConnectTo(path);
  if (!client) {
    if (errno == EAGAIN) return 0;  // it listens, and its queue is full
    return std::nullopt;
  }
  ucred peer{};
  socklen_t size = sizeof peer;
  getsockopt(client.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.pid;
}

}  // namespace cristat
