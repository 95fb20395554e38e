#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "absl/functional/function_ref.h"

namespace cristat {

using SharedBytes = std::shared_ptr<const std::string>;

// One encoded reply, made when it is first asked for and at most once for each frame.
// Any thread may call, and `encode` runs on one at a time.
class Cached {
 public:
  // `encode` must replace what the string holds: that is an earlier reply, kept for its memory.
  SharedBytes Get(uint64_t frame_version, absl::FunctionRef<void(std::string&)> encode) {
    const std::lock_guard lock(mutex_);
    if (bytes_ && frame_version <= version_) return bytes_;
    bytes_.reset();
    auto bytes = std::make_unique<std::string>(spare_->Exchange({}));
    encode(*bytes);
    bytes_ = std::shared_ptr<std::string>(bytes.release(), [spare = spare_](std::string* done) {
      spare->Exchange(std::move(*done));
      delete done;
    });
    version_ = frame_version;
    return bytes_;
  }

 private:
  // The last reader of a reply may be on any thread, and may outlive this object.
  struct Spare {
    std::string Exchange(std::string other) {
      const std::lock_guard lock(mutex);
      bytes.swap(other);
      return other;
    }
    std::mutex mutex;
    std::string bytes;
  };

  const std::shared_ptr<Spare> spare_ = std::make_shared<Spare>();
  std::mutex mutex_;  // guards all below
  uint64_t version_ = 0;
  SharedBytes bytes_;
};

}  // namespace cristat
