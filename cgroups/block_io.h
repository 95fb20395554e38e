#pragma once

#include <optional>

#include "cgroups/layout.h"
#include "cgroups/usage.h"
#include "procfs/file_reader.h"

namespace cristat::cgroups {

// Parsers for v2's io.stat, and for v1's blkio.throttle.io_service_bytes and io_serviced. Each adds
// to `io`, and skips rows that name no device.
void ParseIoStat(absl::string_view text, BlockIo& io);
void ParseServicedBytes(absl::string_view text, BlockIo& io);
void ParseServicedOperations(absl::string_view text, BlockIo& io);

// Reads one cgroup's bytes and operations for each block device, on v1 or v2.
class BlockIoReader {
 public:
  BlockIoReader(const Layout& layout, absl::string_view cgroup);

  std::optional<BlockIo> Read(procfs::FileReader& reader);

  bool covers_descendants() const { return recursive_ || !folder_.v1(); }

 private:
  Folder folder_;
  bool recursive_;
  procfs::KeptFile bytes_;
  procfs::KeptFile operations_;
};

}  // namespace cristat::cgroups
