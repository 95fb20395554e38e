#include "agent/commands/remote/kubectl.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/base/log.h"

namespace cristat::remote {
namespace {

// A line that stays unfinished for this long is a prompt.
constexpr Duration kPromptDelay = 100ms;

// What kubectl may say before it ends, and the cause that it leaves out.
constexpr std::pair<const char*, const char*> kHints[] = {
    {"Please enter Username",
     "; it asked for a name because the context's user is missing from the kubeconfig, or has no "
     "credentials"},
    {"unknown flag: --append-server-path", "; cristat needs kubectl 1.23 or later"}};

struct Pipe {
  Pipe() {
    int ends[2] = {-1, -1};
    if (pipe2(ends, O_CLOEXEC) != 0) return;
    reading = Descriptor(ends[0]);
    writing = Descriptor(ends[1]);
  }

  Descriptor reading;
  Descriptor writing;
};

// Runs in the forked child. Other threads may have held locks, so it makes only system calls. If
// exec fails, it writes errno to `failure`.
[[noreturn]] void Execute(char* const* arguments, const Pipe& output, const Pipe& failure) {
  sigset_t none{};
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  // Nobody would answer a prompt on a pipe, and its lines may be meant for the caller's script.
  if (isatty(STDIN_FILENO) != 1) dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(output.writing.get(), STDOUT_FILENO);
  dup2(output.writing.get(), STDERR_FILENO);
  execvp(arguments[0], arguments);
  const int error = errno;
  _exit(write(failure.writing.get(), &error, sizeof error) < 0 ? 1 : 127);
}

absl::Status DescribeFailureToStart(int error) {
  return absl::UnavailableError(
      error == ENOENT   ? "kubectl: it is not on the PATH, or is a script whose interpreter is "
                          "missing. A cluster is reached through it, and a shell's alias will not do"
      : error == EACCES ? "kubectl: the one on the PATH is not executable for this user"
                        : absl::StrCat("kubectl: cannot start it: ", std::strerror(error)));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Kubectl>> Kubectl::Start(const KubectlFlags& flags,
                                                        std::vector<std::string> arguments,
                                                        std::vector<std::string> marks) {
  arguments.insert(arguments.begin(), "kubectl");
  std::ranges::copy(flags.Arguments(), std::back_inserter(arguments));
  std::vector<char*> pointers(arguments.size() + 1);
  std::ranges::transform(arguments, pointers.begin(),
                         [](std::string& text) { return text.data(); });
  Pipe output;
  Pipe failure;
  // If the caller has left SIGCHLD ignored, the kernel would keep no exit status.
  signal(SIGCHLD, SIG_DFL);
  const pid_t pid = output.reading && failure.reading ? fork() : -1;
  if (pid < 0) return DescribeFailureToStart(errno);
  if (pid == 0) Execute(pointers.data(), output, failure);
  std::unique_ptr<Kubectl> kubectl(
      new Kubectl(pid, std::move(output.reading), flags, std::move(marks)));
  failure.writing = Descriptor();
  int error = 0;
  if (read(failure.reading.get(), &error, sizeof error) > 0) return DescribeFailureToStart(error);
  return kubectl;
}

Kubectl::~Kubectl() {
  if (!wait_status_ && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
}

absl::Status Kubectl::Relay(Duration timeout) {
  // Reap first, so that all that kubectl wrote before it ended is read below.
  if (int status = 0; !wait_status_ && waitpid(pid_, &status, WNOHANG) > 0) wait_status_ = status;
  // Once the pipe has closed, only the exit is still to come.
  const auto wait_ms = std::chrono::ceil<std::chrono::milliseconds>(wait_status_ ? Duration()
                                                                    : output_    ? timeout
                                                                                 : timeout / 10);
  if (pollfd ready{output_.get(), POLLIN}; poll(&ready, 1, static_cast<int>(wait_ms.count())) > 0) {
    std::array<char, 64 << 10> bytes{};  // All that a pipe holds.
    const ssize_t size = read(output_.get(), bytes.data(), bytes.size());
    if (size <= 0) output_ = Descriptor();
    partial_line_.append(bytes.data(), std::max<ssize_t>(size, 0));
    read_at_ = MonoNow();
  }
  for (size_t end = 0; (end = partial_line_.find('\n')) != std::string::npos;) {
    const std::string line = partial_line_.substr(0, end + 1);
    partial_line_.erase(0, end + 1);
    if (!KeepIfMarked(line)) PassOn(line);
  }
  const auto has = [&](const std::string& mark) { return absl::StrContains(partial_line_, mark); };
  if (!partial_line_.empty() && (wait_status_ || (MonoNow() - read_at_ > kPromptDelay &&
                                                  std::ranges::none_of(marks_, has)))) {
    PassOn(std::exchange(partial_line_, ""));
  }
  if (!wait_status_) return absl::OkStatus();
  if (is_mid_line_) PassOn("\n");
  return DescribeEnd();
}

absl::Status Kubectl::Await(absl::FunctionRef<bool()> condition) {
  const MonoTime started = MonoNow();
  for (bool has_told = false; MonoNow() - started < kLoginTimeout;) {
    absl::Status status = Relay(20ms);
    if (condition()) return absl::OkStatus();
    if (!status.ok()) return status;
    if (MonoNow() - started > kWaitNoticeDelay && !is_mid_line_ && !std::exchange(has_told, true))
      Log("waiting for kubectl to start, or to log in");
  }
  return absl::DeadlineExceededError("kubectl did not start in 5 minutes");
}

std::optional<std::string> Kubectl::Take(const std::string& mark) {
  auto entry = marked_.extract(mark);
  return entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
}

bool Kubectl::KeepIfMarked(absl::string_view line) {
  return std::ranges::any_of(marks_, [&](const std::string& mark) {
    const size_t at = line.find(mark);
    if (at == absl::string_view::npos) return false;
    marked_[mark] = std::string{absl::StripAsciiWhitespace(line.substr(at + mark.size()))};
    return true;
  });
}

void Kubectl::PassOn(const std::string& text) {
  const std::string shown = flags_.Redact(text);
  std::cerr << shown << std::flush;
  is_mid_line_ = !shown.ends_with('\n');
  if (const auto line = absl::StripAsciiWhitespace(shown); !line.empty())
    last_line_ = std::string{line};
  for (const auto& [said, hint] : kHints) {
    if (absl::StrContains(text, said)) hint_ = hint;
  }
}

absl::Status Kubectl::DescribeEnd() const {
  const int status = *wait_status_;
  return absl::AbortedError(
      WIFSIGNALED(status) ? absl::StrCat("kubectl was ended by signal ", WTERMSIG(status), " (",
                                         strsignal(WTERMSIG(status)), ")")
                          : absl::StrCat("kubectl ended with status ", WEXITSTATUS(status), hint_));
}

}  // namespace cristat::remote
