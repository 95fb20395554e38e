#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "proto/query.pb.h"

struct ZSTD_CCtx_s;

namespace cristat::query {

// Compresses an agent's answer to a query with Zstandard, piece by piece, so that the agent never
// holds all of it uncompressed.
class Packer {
 public:
  Packer();

  // Fails with OutOfRange once the answer is over a limit.
  absl::Status Add(const v1::Answer& piece);

  // Returns "" if all pieces were empty.
  absl::StatusOr<std::string> Finish();

 private:
  absl::Status Compress(absl::string_view plain, bool is_last);

  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> context_;
  std::string packed_;
  size_t unpacked_size_ = 0;
};

// Reverses Packer. An error is DataLoss.
absl::StatusOr<v1::Answer> Unpack(absl::string_view packed);

}  // namespace cristat::query
