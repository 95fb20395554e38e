#pragma once

#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <memory>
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
  struct Return {
    void operator()(DescriptorBudget* budget) const { ++budget->left_; }
  };

 public:
  // This is the right to keep one descriptor open, or null if the budget is spent.
  using Share = std::unique_ptr<DescriptorBudget, Return>;

  explicit DescriptorBudget(int64_t count) : left_(count), half_(count / 2) {}

  Share Take() { return TakeAbove(0); }

  // This leaves half of the budget to the files that gain most from staying open.
  Share TakeIfPlenty() { return TakeAbove(half_); }

 private:
  Share TakeAbove(int64_t reserve) {
    const bool has_room = left_-- > reserve;
    Share share(this);
    return has_room ? std::move(share) : nullptr;
  }

  std::atomic<int64_t> left_;
  const int64_t half_;
};

}  // namespace cristat::procfs
