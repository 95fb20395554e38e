#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "agent/base/mutex.h"

namespace cristat {

using SharedBytes = std::shared_ptr<const std::string>;

// Caches one encoded reply, so that it is encoded on demand and at most once for each frame.
// Thread-safe; `encode` runs on one thread at a time.
class CachedReply {
 public:
  // `encode` must overwrite the string, which may hold an earlier reply whose memory is being
  // reused.
  SharedBytes Get(uint64_t frame_version, absl::FunctionRef<void(std::string&)> encode) {
    const MutexLock lock(mutex_);
    if (bytes_ && frame_version <= version_) return bytes_;
    bytes_.reset();
    auto bytes = std::make_unique<std::string>(free_buffer_->Exchange({}));
    if (bytes->empty()) bytes->reserve(last_size_ + last_size_ / 8);
    encode(*bytes);
    last_size_ = bytes->size();
    bytes_ = std::shared_ptr<std::string>(bytes.release(),
                                          [free_buffer = free_buffer_](std::string* done) {
                                            free_buffer->Exchange(std::move(*done));
                                            delete done;
                                          });
    version_ = frame_version;
    return bytes_;
  }

  // Frees the reply and its memory, which makes the next one slower to encode.
  void Release() {
    const MutexLock lock(mutex_);
    bytes_.reset();
    free_buffer_->Exchange({});
  }

 private:
  // The memory of a reply that nobody reads any more. Shared, because the last reader may be on any
  // thread and may outlive the cache.
  struct FreeBuffer {
    std::string Exchange(std::string other) {
      const MutexLock lock(mutex);
      bytes.swap(other);
      return other;
    }
    Mutex mutex;
    std::string bytes ABSL_GUARDED_BY(mutex);
  };

  const std::shared_ptr<FreeBuffer> free_buffer_ = std::make_shared<FreeBuffer>();
  Mutex mutex_;
  uint64_t version_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t last_size_ ABSL_GUARDED_BY(mutex_) = 0;
  SharedBytes bytes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cristat
