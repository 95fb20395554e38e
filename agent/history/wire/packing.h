#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "agent/history/wire/query_limits.h"
#include "proto/query.pb.h"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace cristat::query {

// Compresses an agent's answer to a query with Zstandard, piece by piece, so that the agent never
// holds all of it uncompressed.
class Packer {
 public:
  Packer();

  // Fails with OutOfRange once the answer is over a limit.
  absl::Status Add(const v1::Answer& piece);

  // Returns what has been compressed so far, which then no longer counts toward the limit.
  std::string TakePacked() { return std::exchange(packed_, {}); }

  // Compresses the rest, for TakePacked.
  absl::Status End();

  // Ends, and takes all. Returns "" if all pieces were empty.
  absl::StatusOr<std::string> Finish();

 private:
  absl::Status Compress(absl::string_view plain, bool is_last);

  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> context_;
  std::string packed_;
  size_t unpacked_size_ = 0;
};

// Reverses Packer one field of the answer at a time, such as a block or an event, and takes a
// bounded amount of memory whatever the bytes are.
class Unpacker {
 public:
  // `packed` must outlive the object. `max_bytes` is for the whole answer, uncompressed.
  explicit Unpacker(absl::string_view packed, size_t max_bytes = kMaxUnpackedAnswerBytes);

  // Overwrites `piece`, or returns false at the end. An error is DataLoss.
  absl::StatusOr<bool> Next(v1::Answer& piece);

  // Returns an upper bound of the memory that all pieces so far have taken.
  size_t decoded_bytes() const { return decoded_bytes_; }

 private:
  // Returns the unread bytes, which are fewer than `size` only at the end.
  absl::StatusOr<absl::string_view> Peek(size_t size);

  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> context_;
  absl::string_view packed_;  // What is left of it.
  bool has_ended_;
  size_t bytes_left_;
  std::string plain_;
  size_t read_ = 0;  // Of `plain_`.
  size_t decoded_bytes_ = 0;
};

// Returns the whole answer, which may take 32 times `max_bytes` of memory. An error is DataLoss.
absl::StatusOr<v1::Answer> Unpack(absl::string_view packed,
                                  size_t max_bytes = kMaxUnpackedAnswerBytes);

}  // namespace cristat::query
