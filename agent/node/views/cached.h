#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "agent/base/mutex.h"

namespace cristat {

using SharedBytes = std::shared_ptr<const std::string>;

// Holds one encoded reply, made when it is first asked for and at most once for each frame. Any
// thread may call, and `encode` runs on one at a time.
class Cached {
 public:
  // `encode` must replace what the string holds: that is an earlier reply, kept for its memory.
  SharedBytes Get(uint64_t frame_version, absl::FunctionRef<void(std::string&)> encode) {
    const MutexLock lock(mutex_);
    if (bytes_ && frame_version <= version_) return bytes_;
    bytes_.reset();
    auto bytes = std::make_unique<std::string>(spare_->Exchange({}));
    if (bytes->empty()) bytes->reserve(last_size_ + last_size_ / 8);
    encode(*bytes);
    last_size_ = bytes->size();
    bytes_ = std::shared_ptr<std::string>(bytes.release(), [spare = spare_](std::string* done) {
      spare->Exchange(std::move(*done));
      delete done;
    });
    version_ = frame_version;
    return bytes_;
  }

  // Frees the reply and its memory, which makes the next one slower to encode.
  void Release() {
    const MutexLock lock(mutex_);
    bytes_.reset();
    spare_->Exchange({});
  }

 private:
  // The last reader of a reply may be on any thread, and may outlive this object.
  struct Spare {
    std::string Exchange(std::string other) {
      const MutexLock lock(mutex);
      bytes.swap(other);
      return other;
    }
    Mutex mutex;
    std::string bytes ABSL_GUARDED_BY(mutex);
  };

  const std::shared_ptr<Spare> spare_ = std::make_shared<Spare>();
  Mutex mutex_;
  uint64_t version_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t last_size_ ABSL_GUARDED_BY(mutex_) = 0;
  SharedBytes bytes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cristat
