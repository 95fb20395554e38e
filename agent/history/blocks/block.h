#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "agent/base/clock.h"
#include "proto/recording.pb.h"

// A file of the recording is a row of blocks. Each has a header and a compressed message, and can
// be found, checked and read without any other. docs/recording-format.md gives the bytes.
namespace cristat::history {

inline constexpr size_t kHeaderSize = 56;

struct BlockHeader {
  // Each block that is first written gets the next number, whatever the clock does. One that is
  // made from others has the range of theirs.
  uint64_t first_sequence = 0;
  uint64_t last_sequence = 0;
  WallTime first_time;
  WallTime last_time;
  uint32_t events = 0;
  uint32_t size = 0;  // These two are of the compressed message.
  uint32_t checksum = 0;
};

struct PackedBlock {
  BlockHeader header;
  std::string payload;

  // Returns the bytes that go into a file.
  std::string Bytes() const;
};

// The message must have a moment. This leaves the sequence numbers to the caller.
PackedBlock Pack(const recording::v1::Block& message);

struct BlockPlace {
  BlockHeader header;
  uint64_t offset = 0;
};

// Lists the blocks of an open file by their headers. It reports each stretch that has none.
std::vector<BlockPlace> FindBlocks(int file,
                                   absl::FunctionRef<void(uint64_t offset, uint64_t size)> damaged);

// Fails with DataLoss if the block is not as it was written.
absl::StatusOr<recording::v1::Block> ReadBlock(int file, const BlockPlace& place);

}  // namespace cristat::history
