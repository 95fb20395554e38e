#pragma once

#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

namespace cristat::procfs {

// Owns a file descriptor and closes it. agent/base has a twin, because procfs/ depends on nothing
// in agent/.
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
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// Limits how many files the samplers keep open, so that descriptors remain for connections.
// Thread-safe.
class DescriptorBudget {
  struct Release {
    void operator()(DescriptorBudget* budget) const { ++budget->left_; }
  };

 public:
  // The right to keep one descriptor open, returned on destruction. Null if the budget is spent.
  using Permit = std::unique_ptr<DescriptorBudget, Release>;

  explicit DescriptorBudget(int64_t count) : left_(count), half_(count / 2) {}

  Permit TryAcquire() { return TryAcquireAbove(0); }

  // Succeeds only while half of the budget is left, which is reserved for the files read most
  // often.
  Permit TryAcquireLowPriority() { return TryAcquireAbove(half_); }

 private:
  Permit TryAcquireAbove(int64_t reserve) {
    const bool has_room = left_-- > reserve;
    Permit permit(this);
    return has_room ? std::move(permit) : nullptr;
  }

  std::atomic<int64_t> left_;
  const int64_t half_;
};

}  // namespace cristat::procfs
