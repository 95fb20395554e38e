#pragma once

#include <poll.h>
#include <unistd.h>

#include <chrono>
#include <ostream>
#include <string_view>

// Helpers for commands that print to standard output.
namespace cristat {

// Returns false as soon as the output's reader has gone, as `head` does after its lines.
inline bool SleepWhileOutputIsOpen(std::chrono::milliseconds length) {
  pollfd output{STDOUT_FILENO, 0};
  return poll(&output, 1, static_cast<int>(length.count())) <= 0;
}

// Passes text on to a stream, without its first lines.
class LineSkipper final : public std::streambuf {
 public:
  LineSkipper(std::ostream& out, int lines) : out_(out), lines_(lines) {}

 private:
  std::streamsize xsputn(const char* data, std::streamsize size) override {
    std::string_view text(data, size);
    for (; lines_ > 0 && !text.empty(); text.remove_prefix(1)) {
      if (text.front() == '\n') --lines_;
    }
    return out_ << text ? size : 0;
  }

  int overflow(int byte) override {
    const char letter = static_cast<char>(byte);
    return xsputn(&letter, 1) == 1 ? byte : traits_type::eof();
  }

  std::ostream& out_;
  int lines_;
};

}  // namespace cristat
