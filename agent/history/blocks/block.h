#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "agent/base/clock.h"
#include "proto/recording.pb.h"

// A file of the recording is a sequence of blocks. Each has a header and a compressed message, and
// can be found, checked and read without any other. StoredHeader in block.cc gives the bytes.
namespace cristat::history {

inline constexpr size_t kHeaderSize = 56;

struct BlockHeader {
  // Each new block gets the next sequence number, whatever the clock does. A block merged from
  // others has the range of theirs.
  uint64_t first_sequence = 0;
  uint64_t last_sequence = 0;
  WallTime first_time;
  WallTime last_time;
  uint32_t events = 0;
  uint32_t size = 0;      // Of the compressed message, in bytes.
  uint32_t checksum = 0;  // CRC-32 of the compressed message.
};

struct PackedBlock {
  BlockHeader header;
  std::string payload;

  // Returns the bytes that go into a file.
  std::string Bytes() const;
};

// Compresses a message that has at least one moment. A new block has no sequence numbers until the
// Writer takes it.
PackedBlock Pack(const recording::v1::Block& message, uint64_t first_sequence = 0,
                 uint64_t last_sequence = 0);

// Compresses any message. `header` needs neither its size nor its checksum.
PackedBlock PackMessage(const google::protobuf::MessageLite& message, BlockHeader header);

// Fails with DataLoss.
absl::Status UnpackMessage(absl::string_view payload, google::protobuf::MessageLite& message);

struct BlockLocation {
  BlockHeader header;
  uint64_t offset = 0;
};

// Lists the blocks of an open file by their headers. Calls `damaged` for each stretch that is no
// block.
std::vector<BlockLocation> FindBlocks(
    int file, absl::FunctionRef<void(uint64_t offset, uint64_t size)> damaged);

// These fail with DataLoss if the block is not as it was written.
absl::Status ReadMessage(int file, const BlockLocation& place,
                         google::protobuf::MessageLite& message);
absl::StatusOr<recording::v1::Block> ReadBlock(int file, const BlockLocation& place);

}  // namespace cristat::history
