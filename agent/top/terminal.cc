#include "agent/top/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "agent/top/keys.h"

namespace cristat::top {
namespace {

// This switches to the alternate screen, without a cursor and without wrapping.
constexpr absl::string_view kEnterSequence = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr absl::string_view kLeaveSequence = "\x1b[?7h\x1b[?25h\x1b[?1049l";

sigset_t Signals() {
  sigset_t signals{};
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH}) {
    sigaddset(&signals, number);
  }
  return signals;
}

// Unlike SIGSTOP, this does nothing where there is no shell to resume it.
void Suspend() {
  sigset_t suspend{};
  sigemptyset(&suspend);
  sigaddset(&suspend, SIGTSTP);
  raise(SIGTSTP);
  pthread_sigmask(SIG_UNBLOCK, &suspend, nullptr);
  pthread_sigmask(SIG_BLOCK, &suspend, nullptr);
}

void Write(absl::string_view text, std::FILE* file = stdout) {
  std::fwrite(text.data(), 1, text.size(), file);
  std::fflush(file);
}

}  // namespace

bool Terminal::Exists() {
  return isatty(STDIN_FILENO) == 1 && isatty(STDOUT_FILENO) == 1 &&
         absl::NullSafeStringView(std::getenv("TERM")) != "dumb";
}

void Terminal::ReserveSignals() {
  const sigset_t signals = Signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

Terminal::Terminal() {
  const sigset_t signals = Signals();
  signals_ = Descriptor(signalfd(-1, &signals, SFD_CLOEXEC));
  const Descriptor held_log(memfd_create("log", MFD_CLOEXEC));
  if (held_log && isatty(STDERR_FILENO) == 1) {
    real_log_ = Descriptor(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0));
    if (real_log_) dup2(held_log.get(), STDERR_FILENO);
  }
  Enter();
}

Terminal::~Terminal() {
  Leave();
  if (!real_log_) return;
  std::array<char, 16384> held{};
  const ssize_t size = pread(STDERR_FILENO, held.data(), held.size(), 0);
  dup2(real_log_.get(), STDERR_FILENO);
  if (size > 0) Write({held.data(), static_cast<size_t>(size)}, stderr);
}

void Terminal::Enter() {
  tcgetattr(STDIN_FILENO, &original_);
  termios raw = original_;
  raw.c_lflag &= ~(ICANON | ECHO);
  raw.c_cc[VMIN] = 1;
  raw.c_cc[VTIME] = 0;
  tcsetattr(STDIN_FILENO, TCSANOW, &raw);
  Write(kEnterSequence);
}

void Terminal::Leave() const {
  Write(kLeaveSequence);
  tcsetattr(STDIN_FILENO, TCSANOW, &original_);
}

Size Terminal::size() {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0) {
    return {};
  }
  return {size.ws_col, size.ws_row};
}

void Terminal::Show(const std::vector<std::string>& lines) {
  std::string text;
  // Erasing after a full line would take its last character.
  for (size_t i = 0; i < lines.size(); ++i) {
    absl::StrAppend(&text, "\x1b[", i + 1, "H\x1b[K", lines[i]);
  }
  Write(text);
}

std::optional<std::vector<int>> Terminal::AwaitKeys(MonoTime deadline) {
  const auto left =
      std::chrono::ceil<std::chrono::milliseconds>(std::max(deadline - MonoNow(), Duration(0)));
  std::array<pollfd, 2> fds = {{{STDIN_FILENO, POLLIN}, {signals_.get(), POLLIN}}};
  poll(fds.data(), fds.size(), static_cast<int>(left.count()));
  if (signalfd_siginfo got{}; fds[1].revents != 0 && read(fds[1].fd, &got, sizeof got) > 0) {
    if (got.ssi_signo == SIGTSTP) {
      Leave();
      Suspend();
      Enter();
    } else if (got.ssi_signo != SIGWINCH) {
      return std::nullopt;
    }
    return std::vector<int>();
  }
  if (fds[0].revents == 0) return std::vector<int>();
  std::array<char, 1024> input{};
  const ssize_t size = read(STDIN_FILENO, input.data(), input.size());
  if (size <= 0) return std::nullopt;
  return ParseKeys({input.data(), static_cast<size_t>(size)});
}

}  // namespace cristat::top
