#include "agent/history/blocks/block.h"

#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include <boost/endian/arithmetic.hpp>
#include <numeric>
#include <thread>

#include "agent/history/blocks/messages.h"

namespace cristat::history {
namespace {

namespace endian = boost::endian;

constexpr absl::string_view kMagic = "cristat1";
constexpr size_t kMaxMessageBytes = 64 << 20;
constexpr int kCompressionLevel = 3;

struct StoredHeader {
  std::array<char, kMagic.size()> magic;
  endian::little_uint64_t first_sequence;
  endian::little_uint64_t last_sequence;
  endian::little_int64_t first_time;
  endian::little_int64_t last_time;
  endian::little_uint32_t events;
  endian::little_uint32_t size;
  endian::little_uint32_t checksum;
  endian::little_uint32_t own_checksum;  // CRC-32 of the fields above.
};
static_assert(sizeof(StoredHeader) == kHeaderSize);

uint32_t Checksum(const void* bytes, size_t size) {
  return crc32_z(0, static_cast<const Bytef*>(bytes), size);
}

uint32_t Checksum(const StoredHeader& header) {
  return Checksum(&header, kHeaderSize - sizeof header.own_checksum);
}

bool ReadAt(int file, uint64_t offset, void* bytes, size_t size) {
  return pread(file, bytes, size, static_cast<off_t>(offset)) == static_cast<ssize_t>(size);
}

uint64_t SizeOf(int file) {
  struct stat status {};
  return fstat(file, &status) == 0 ? status.st_size : 0;
}

std::optional<BlockHeader> ReadHeader(int file, uint64_t offset) {
  StoredHeader header{};
  if (!ReadAt(file, offset, &header, kHeaderSize) || !std::ranges::equal(header.magic, kMagic) ||
      header.own_checksum != Checksum(header) || header.size > kMaxMessageBytes) {
    return std::nullopt;
  }
  return BlockHeader{header.first_sequence,
                     header.last_sequence,
                     FromUnixSeconds(header.first_time),
                     FromUnixSeconds(header.last_time),
                     header.events,
                     header.size,
                     header.checksum};
}

// Returns the offset of the next whole header, or `end` if there is none.
uint64_t FindHeader(int file, uint64_t offset, uint64_t end) {
  std::string window(64 << 10, '\0');
  for (; offset < end; offset += window.size() - kMagic.size()) {
    const size_t size = std::min<uint64_t>(window.size(), end - offset);
    if (!ReadAt(file, offset, window.data(), size)) continue;  // The disk may have a bad spot.
    const absl::string_view text(window.data(), size);
    for (size_t at = 0; (at = text.find(kMagic, at)) != absl::string_view::npos; ++at) {
      if (ReadHeader(file, offset + at)) return offset + at;
    }
  }
  return end;
}

bool IsGrowing(int file, uint64_t size) {
  std::this_thread::sleep_for(10ms);
  return SizeOf(file) > size;
}

}  // namespace

std::string PackedBlock::Bytes() const {
  StoredHeader stored{{},
                      header.first_sequence,
                      header.last_sequence,
                      ToUnixSeconds(header.first_time),
                      ToUnixSeconds(header.last_time),
                      header.events,
                      header.size,
                      header.checksum};
  std::ranges::copy(kMagic, stored.magic.begin());
  stored.own_checksum = Checksum(stored);
  return std::string(reinterpret_cast<const char*>(&stored), kHeaderSize) + payload;
}

PackedBlock PackMessage(const google::protobuf::MessageLite& message, BlockHeader header) {
  const std::string plain = message.SerializeAsString();
  std::string payload(ZSTD_compressBound(plain.size()), '\0');
  const size_t size =
      ZSTD_compress(payload.data(), payload.size(), plain.data(), plain.size(), kCompressionLevel);
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();  // The buffer is large enough.
  payload.resize(size);
  payload.shrink_to_fit();
  header.size = static_cast<uint32_t>(size);
  header.checksum = Checksum(payload.data(), size);
  return {header, std::move(payload)};
}

PackedBlock Pack(const stored::Block& message, uint64_t first_sequence, uint64_t last_sequence) {
  const int64_t last = message.has_summary()
                           ? message.summary().end()
                           : std::reduce(message.times().begin(), message.times().end());
  return PackMessage(message, {.first_sequence = first_sequence,
                               .last_sequence = last_sequence,
                               .first_time = FromUnixSeconds(message.times(0)),
                               .last_time = FromUnixSeconds(last),
                               .events = static_cast<uint32_t>(message.events_size())});
}

absl::Status UnpackMessage(absl::string_view payload, google::protobuf::MessageLite& message) {
  const auto size = ZSTD_getFrameContentSize(payload.data(), payload.size());
  if (size > kMaxMessageBytes) return absl::DataLossError("it claims to hold over 64 MiB");
  std::string plain(size, '\0');
  if (ZSTD_decompress(plain.data(), size, payload.data(), payload.size()) != size ||
      !message.ParseFromString(plain)) {
    return absl::DataLossError("it is no compressed message");
  }
  return absl::OkStatus();
}

std::vector<BlockLocation> FindBlocks(int file,
                                      absl::FunctionRef<void(uint64_t, uint64_t)> damaged) {
  std::vector<BlockLocation> places;
  const uint64_t end = SizeOf(file);
  for (uint64_t offset = 0; offset < end;) {
    const std::optional<BlockHeader> header = ReadHeader(file, offset);
    if (header && offset + kHeaderSize + header->size <= end) {
      places.push_back({*header, offset});
      offset += kHeaderSize + header->size;
      continue;
    }
    const uint64_t next = FindHeader(file, offset + 1, end);
    // The last block may be incomplete only because it is being written.
    if (next < end || !IsGrowing(file, end)) damaged(offset, next - offset);
    offset = next;
  }
  return places;
}

absl::Status ReadMessage(int file, const BlockLocation& place,
                         google::protobuf::MessageLite& message) {
  std::string payload(place.header.size, '\0');
  if (!ReadAt(file, place.offset + kHeaderSize, payload.data(), payload.size())) {
    return absl::DataLossError("it cannot be read");
  }
  if (Checksum(payload.data(), payload.size()) != place.header.checksum) {
    return absl::DataLossError("its checksum is wrong");
  }
  return UnpackMessage(payload, message);
}

absl::StatusOr<stored::Block> ReadBlock(int file, const BlockLocation& place) {
  stored::Block message;
  if (absl::Status status = ReadMessage(file, place, message); !status.ok()) return status;
  return message;
}

}  // namespace cristat::history
