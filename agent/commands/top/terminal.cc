#include "agent/commands/top/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <csignal>
#include <cstdio>

#include "agent/commands/top/keys.h"

// Otherwise ncurses defines macros called move, erase and clear.
#define NCURSES_NOMACROS
#include <curses.h>

namespace cristat::top {
namespace {

enum Colour : int16_t { kRed = 1, kYellow, kCyan };

constexpr std::pair<int, KeyCode> kKeys[] = {
    {KEY_UP, kUp},        {KEY_DOWN, kDown},           {KEY_LEFT, kLeft},  {KEY_RIGHT, kRight},
    {KEY_PPAGE, kPageUp}, {KEY_NPAGE, kPageDown},      {KEY_HOME, kHome},  {KEY_END, kEnd},
    {KEY_ENTER, kEnter},  {KEY_BACKSPACE, kBackspace}, {'\b', kBackspace}, {'\r', kEnter}};

int Translate(int key) {
  const auto* known = std::ranges::find(kKeys, key, &std::pair<int, KeyCode>::first);
  return known != std::end(kKeys) ? known->second : key < KEY_MIN ? key : 0;
}

int AttributesOf(Style style) {
  const std::pair<Style, int> attributes[] = {
      {Style::kBold, A_BOLD},       {Style::kAlarm, static_cast<int>(A_BOLD) | COLOR_PAIR(kRed)},
      {Style::kFaint, A_DIM},       {Style::kWarning, COLOR_PAIR(kYellow)},
      {Style::kInverse, A_REVERSE}, {Style::kChart, COLOR_PAIR(kCyan)}};
  const auto* found = std::ranges::find(attributes, style, &std::pair<Style, int>::first);
  return found != std::end(attributes) ? found->second : static_cast<int>(A_NORMAL);
}

sigset_t SetOf(std::initializer_list<int> numbers) {
  sigset_t signals{};
  sigemptyset(&signals);
  for (const int number : numbers) sigaddset(&signals, number);
  return signals;
}

sigset_t Signals() { return SetOf({SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH}); }

// The signals are blocked, so that they can be waited for. This lets ncurses's own handler have
// one, which resizes the screen or suspends the program.
void PassToCurses(int number) {
  const sigset_t one = SetOf({number});
  raise(number);
  pthread_sigmask(SIG_UNBLOCK, &one, nullptr);
  pthread_sigmask(SIG_BLOCK, &one, nullptr);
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

absl::StatusOr<std::unique_ptr<Terminal>> Terminal::Open(bool has_styles) {
  if (std::setlocale(LC_CTYPE, "C.UTF-8") == nullptr) {
    return absl::FailedPreconditionError("the live view needs the locale C.UTF-8; --once does not");
  }
  // A node seldom has the description of a laptop's terminal, and nearly all can act as an xterm.
  if (newterm(nullptr, stdout, stdin) == nullptr && newterm("xterm", stdout, stdin) == nullptr) {
    return absl::FailedPreconditionError("the live view needs terminfo for $TERM; --once does not");
  }
  return std::unique_ptr<Terminal>(new Terminal(has_styles));
}

Terminal::Terminal(bool has_styles) : has_styles_(has_styles) {
  const sigset_t signals = Signals();
  signals_ = Descriptor(signalfd(-1, &signals, SFD_CLOEXEC));
  const Descriptor held_log(memfd_create("log", MFD_CLOEXEC));
  if (held_log && isatty(STDERR_FILENO) == 1) {
    real_log_ = Descriptor(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0));
    if (real_log_) dup2(held_log.get(), STDERR_FILENO);
  }
  cbreak();
  noecho();
  curs_set(0);
  keypad(stdscr, true);
  nodelay(stdscr, true);
  set_escdelay(50);
  if (!has_styles_) return;
  start_color();
  use_default_colors();
  init_pair(kRed, COLOR_RED, -1);
  init_pair(kYellow, COLOR_YELLOW, -1);
  init_pair(kCyan, COLOR_CYAN, -1);
}

Terminal::~Terminal() {
  endwin();
  if (!real_log_) return;
  std::array<char, 16384> held{};
  const ssize_t size = pread(STDERR_FILENO, held.data(), held.size(), 0);
  dup2(real_log_.get(), STDERR_FILENO);
  if (size > 0) std::fwrite(held.data(), 1, size, stderr);
}

Size Terminal::size() { return {static_cast<size_t>(COLS), static_cast<size_t>(LINES)}; }

void Terminal::Show(const std::vector<Line>& lines) const {
  erase();
  for (int i = 0; i < std::ssize(lines); ++i) {
    move(i, 0);
    for (const Line::Piece& piece : lines[i].pieces()) {
      attrset(AttributesOf(has_styles_ ? piece.style : Style::kPlain));
      addstr(piece.text.c_str());
    }
  }
  refresh();
}

std::optional<int> Terminal::AwaitKey(MonoTime deadline) {
  if (const int key = getch(); key != ERR) return Translate(key);
  const auto left =
      std::chrono::ceil<std::chrono::milliseconds>(std::max(deadline - MonoNow(), Duration(0)));
  std::array<pollfd, 2> fds = {{{STDIN_FILENO, POLLIN}, {signals_.get(), POLLIN}}};
  poll(fds.data(), fds.size(), static_cast<int>(left.count()));
  if ((fds[0].revents & (POLLHUP | POLLERR)) != 0) return std::nullopt;
  if (signalfd_siginfo got{}; fds[1].revents != 0 && read(fds[1].fd, &got, sizeof got) > 0) {
    if (got.ssi_signo != SIGTSTP && got.ssi_signo != SIGWINCH) return std::nullopt;
    PassToCurses(static_cast<int>(got.ssi_signo));
  }
  const int key = getch();
  return key == ERR ? 0 : Translate(key);
}

}  // namespace cristat::top
