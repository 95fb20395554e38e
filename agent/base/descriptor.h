#pragma once

#include <unistd.h>

#include <utility>

namespace cristat {

// Owns a file descriptor, such as a socket's, and closes it. The readers in procfs/ have a class of
// their own, because they depend on nothing of the agent.
class Descriptor {
 public:
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor() = default;
  Descriptor(Descriptor&& other) noexcept : fd_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    Close(std::exchange(fd_, other.release()));
    return *this;
  }
  ~Descriptor() { Close(fd_); }

  explicit operator bool() const { return fd_ >= 0; }
  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }

 private:
  static void Close(int fd) {
    if (fd >= 0) close(fd);
  }

  int fd_ = -1;
};

}  // namespace cristat
