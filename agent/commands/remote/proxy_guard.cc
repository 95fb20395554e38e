#include "agent/commands/remote/proxy_guard.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "agent/base/clock.h"
#include "agent/base/log.h"
#include "agent/base/unix_socket.h"

namespace cristat::remote {
namespace {

// A wrapper has this long to end by itself, which may close a tunnel of its own, and as long again
// between SIGTERM and SIGKILL.
constexpr Duration kGracePeriod = 1s;
constexpr Duration kKillTimeout = 5s;

pid_t ParentOf(pid_t pid) {
  std::ifstream status(absl::StrCat("/proc/", pid, "/status"));
  pid_t parent = 0;
  for (std::string word; status >> word;) {
    if (word == "PPid:") status >> parent;
  }
  return parent;
}

std::set<pid_t> ProcessesWith(const std::string& argument) {
  std::set<pid_t> found;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", error)) {
    pid_t pid = 0;
    if (!absl::SimpleAtoi(entry.path().filename().native(), &pid)) continue;
    std::ifstream arguments(entry.path() / "cmdline");
    for (std::string next; std::getline(arguments, next, '\0');) {
      if (next == argument) found.insert(pid);
    }
  }
  return found;
}

void EndProcessesWith(const std::string& argument) {
  std::set<pid_t> left = ProcessesWith(argument);
  std::set<pid_t> asked = left;  // At first these are all but the wrappers.
  for (const pid_t pid : left) asked.erase(ParentOf(pid));
  for (const pid_t pid : asked) kill(pid, SIGTERM);
  for (const MonoTime started = MonoNow(); !left.empty(); left = ProcessesWith(argument)) {
    const Duration waited = MonoNow() - started;
    for (const pid_t pid : left) {
      if (waited > kGracePeriod && asked.insert(pid).second) kill(pid, SIGTERM);
      if (waited > 2 * kGracePeriod) kill(pid, SIGKILL);
    }
    if (waited > kKillTimeout) {
      return Log(absl::StrCat("cannot end kubectl proxy (PID ", *left.rbegin(), ")"));
    }
    std::this_thread::sleep_for(5ms);
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<ProxyGuard>> ProxyGuard::Start() {
  const std::string name = "/cristat-XXXXXX";
  const absl::string_view temporary = absl::NullSafeStringView(std::getenv("TMPDIR"));
  const bool fits = temporary.size() + (name + "/proxy").size() <= kMaxSocketPathBytes;
  std::string folder =
      absl::StrCat(absl::StartsWith(temporary, "/") && fits ? temporary : "/tmp", name);
  if (mkdtemp(folder.data()) == nullptr) {
    return absl::UnavailableError(absl::StrCat("cannot make a folder for kubectl's socket: ",
                                               folder, ": ", std::strerror(errno), "; set TMPDIR"));
  }
  std::unique_ptr<ProxyGuard> guard(new ProxyGuard(folder));
  int ends[2] = {-1, -1};
  if (pipe2(ends, O_CLOEXEC) == 0) guard->pid_ = fork();
  const Descriptor reading(ends[0]);
  guard->lifeline_ = Descriptor(ends[1]);
  if (guard->pid_ < 0) return absl::ErrnoToStatus(errno, "cannot start kubectl");
  if (guard->pid_ > 0) return guard;
  guard->lifeline_ = Descriptor();
  guard->Guard(reading.get());
}

ProxyGuard::~ProxyGuard() {
  lifeline_ = Descriptor();
  if (pid_ > 0) waitpid(pid_, nullptr, 0);
  RemoveFolder();
}

void ProxyGuard::RemoveFolder() const {
  unlink(socket_path().c_str());
  rmdir(folder_.c_str());
}

void ProxyGuard::Guard(int lifeline) const {
  // Neither Ctrl-C nor a signal to all processes of our name may end it before its work is done.
  setsid();
  sigset_t all{};
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  for (char byte = 0; read(lifeline, &byte, 1) > 0;) {
  }
  EndProcessesWith(socket_argument());
  RemoveFolder();
  _exit(0);
}

}  // namespace cristat::remote
