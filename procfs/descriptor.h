#pragma once

#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <utility>

namespace cristat::procfs {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// Counts how many more files may stay open, so that sampling never takes the descriptors that
// connections need. Any thread may call.
class DescriptorBudget {
 public:
  explicit DescriptorBudget(int64_t count) : left_(count) {}

  bool Take() {
    if (left_.fetch_sub(1) > 0) return true;
    Return();
    return false;
  }
  void Return() { left_.fetch_add(1); }

 private:
  std::atomic<int64_t> left_;
};

}  // namespace cristat::procfs
