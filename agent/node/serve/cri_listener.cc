#include "agent/node/serve/cri_listener.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "agent/base/problems.h"
#include "agent/base/thread.h"
#include "agent/base/unix_socket.h"

namespace cristat::serve {
namespace {

constexpr int kFirstInheritedFd = 3;
constexpr size_t kMaxConnections = 256;
// Past that, a few are kept for processes that have few, so that a leak cannot lock kubelet out.
constexpr size_t kSpareConnections = 32;
constexpr ptrdiff_t kFewConnections = 4;
constexpr Duration kPathCheckInterval = 2s;

absl::Status LastError(absl::string_view doing) {
  return absl::UnavailableError(
      absl::StrCat("cannot ", doing, ": ", std::generic_category().message(errno)));
}

bool HasInheritedSocket() {
  const char* pid = std::getenv("LISTEN_PID");
  const char* count = std::getenv("LISTEN_FDS");
  return pid != nullptr && count != nullptr && pid == absl::StrCat(getpid()) &&
         absl::string_view(count) != "0";
}

absl::StatusOr<std::string> PathOfInherited() {
  sockaddr_un address{};
  socklen_t size = sizeof address - 1;
  int listens = 0;
  socklen_t listens_size = sizeof listens;
  if (getsockname(kFirstInheritedFd, reinterpret_cast<sockaddr*>(&address), &size) != 0 ||
      getsockopt(kFirstInheritedFd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &listens_size) != 0 ||
      address.sun_family != AF_UNIX || listens == 0) {
    return absl::FailedPreconditionError("LISTEN_FDS names no listening Unix socket");
  }
  fcntl(kFirstInheritedFd, F_SETFD, FD_CLOEXEC);
  fcntl(kFirstInheritedFd, F_SETFL, O_NONBLOCK);
  return std::string(address.sun_path);
}

uint64_t InodeOf(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

// The lock settles which of two that start at once may remove a socket left by a killed one.
absl::StatusOr<Descriptor> Claim(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) == 0 && !S_ISSOCK(status.st_mode)) {
    return absl::AlreadyExistsError("it exists and is not a socket");
  }
  const std::string folder = std::filesystem::path(path).parent_path();
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) return LastError("make its folder");
  if (ListenerOf(path)) return absl::AlreadyExistsError("already in use by another process");
  Descriptor lock(open((path + ".lock").c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!lock) return LastError("make its lock file");
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    return absl::AlreadyExistsError("already in use by another cristat");
  }
  unlink(path.c_str());
  return lock;
}

}  // namespace

absl::StatusOr<std::unique_ptr<CriListener>> CriListener::Open(const std::string& path) {
  auto listener = std::make_unique<CriListener>();
  if (HasInheritedSocket()) {
    absl::StatusOr<std::string> inherited = PathOfInherited();
    if (!inherited.ok()) return inherited.status();
    listener->path_ = *std::move(inherited);
    listener->socket_ = Descriptor(kFirstInheritedFd);
    listener->is_inherited_ = true;
    // The file may be gone already, or be one that a killed cristat made in its place.
    if (ListenerOf(listener->path_)) listener->inode_ = InodeOf(listener->path_);
    return listener;
  }
  listener->path_ = path;
  if (absl::Status status = listener->Bind(); !status.ok()) return status;
  return listener;
}

absl::Status CriListener::Bind() {
  absl::StatusOr<Descriptor> lock = Claim(path_);
  if (!lock.ok()) return lock.status();
  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const sockaddr_un address = UnixAddress(path_);
  // The file is made with the mode that the socket has by then.
  if (!socket || fchmod(socket.get(), 0600) != 0 ||
      bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(socket.get(), SOMAXCONN) != 0) {
    return LastError("listen");
  }
  inode_ = InodeOf(path_);
  lock_ = *std::move(lock);
  socket_ = std::move(socket);
  return absl::OkStatus();
}

// A socket whose file is gone keeps its connections, but can get no new one.
void CriListener::RestorePath() {
  // An abstract socket from systemd has no file.
  if (path_.empty() || (inode_ != 0 && InodeOf(path_) == inode_)) {
    ClearProblem(Problem::kSocket);
    return;
  }
  lock_ = {};
  std::error_code ignored;
  std::filesystem::create_directories(std::filesystem::path(path_).parent_path().parent_path(),
                                      ignored);
  const absl::Status status = Bind();
  ReportProblem(Problem::kSocket,
                absl::StrCat(path_, " was removed or replaced, and ",
                             status.ok() ? "has been made again" : "cannot be made again: ",
                             status.message()));
  if (status.ok()) ClearProblem(Problem::kSocket);
}

void CriListener::Start(std::function<void(Descriptor)> take) {
  thread_ = StartThread("cri-accept", [this, take = std::move(take)] { Accept(take); });
}

void CriListener::Stop() {
  stopping_ = true;
  wakeup_.Signal();
  if (thread_.joinable()) thread_.join();
  // systemd may have put a socket of its own there since.
  if (lock_ && InodeOf(path_) == inode_) unlink(path_.c_str());
  socket_ = {};
  lock_ = {};
}

void CriListener::Accept(const std::function<void(Descriptor)>& take) {
  for (MonoTime check_at; !stopping_;) {
    if (MonoNow() >= check_at) {
      RestorePath();
      check_at = MonoNow() + kPathCheckInterval;
    }
    Descriptor connection(accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (connection && HasRoomFor(connection)) {
      take(std::move(connection));
    } else if (connection) {
      ReportProblem(Problem::kCriClients,
                    absl::StrCat("the limit of ", kMaxConnections, " connections is reached"));
    } else if (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED) {
      wakeup_.Wait(socket_.get(), check_at);
    } else {  // Descriptors or memory have run out. The caller waits in the queue.
      ReportProblem(Problem::kCriClients, LastError("accept connections").message());
      wakeup_.Wait(-1, MonoNow() + 50ms);
    }
  }
}

// gRPC does not say when it closes a connection, so look at what each number is now.
bool CriListener::HasRoomFor(const Descriptor& connection) {
  struct stat status {};
  std::erase_if(connections_, [&status](const Connection& earlier) {
    return fstat(earlier.fd, &status) != 0 || status.st_ino != earlier.inode;
  });
  ucred peer{};
  socklen_t size = sizeof peer;
  getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  const bool has_few =
      std::ranges::count(connections_, peer.pid, &Connection::peer) < kFewConnections;
  if (connections_.size() >= kMaxConnections + (has_few ? kSpareConnections : 0) ||
      fstat(connection.get(), &status) != 0) {
    return false;
  }
  connections_.push_back({connection.get(), status.st_ino, peer.pid});
  return true;
}

}  // namespace cristat::serve
