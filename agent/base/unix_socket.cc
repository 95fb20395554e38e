#include "agent/base/unix_socket.h"

#include <sys/socket.h>

#include <cerrno>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace cristat {

absl::StatusOr<std::string> SocketPath(absl::string_view flag, absl::string_view endpoint) {
  absl::string_view path = endpoint;
  if (!absl::ConsumePrefix(&path, "unix://")) absl::ConsumePrefix(&path, "unix:");
  const auto fail = [&](absl::string_view why) {
    return absl::InvalidArgumentError(absl::StrCat(flag, " ", endpoint, ": ", why));
  };
  if (!absl::StartsWith(path, "/") || absl::EndsWith(path, "/")) {
    return fail("expected a Unix socket, as unix:///absolute/path");
  }
  if (path.size() > kMaxSocketPathBytes) {
    return fail(absl::StrCat("a socket's path has at most ", kMaxSocketPathBytes, " bytes"));
  }
  return std::string{path};
}

sockaddr_un UnixAddress(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, kMaxSocketPathBytes);
  return address;
}

Descriptor ConnectTo(const std::string& path) {
  Descriptor client(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const sockaddr_un address = UnixAddress(path);
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  if (client && connect(client.get(), generic, sizeof address) == 0) return client;
  return {};
}

std::optional<uint64_t> ListenerOf(const std::string& path) {
  const Descriptor client = ConnectTo(path);
  if (!client) {
    if (errno == EAGAIN) return 0;  // A process listens, and its queue is full.
    return std::nullopt;
  }
  ucred peer{};
  socklen_t size = sizeof peer;
  getsockopt(client.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.pid;
}

}  // namespace cristat
