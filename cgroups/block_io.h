#pragma once

#include <optional>

#include "cgroups/layout.h"
#include "cgroups/usage.h"
#include "procfs/file_reader.h"

namespace cristat::cgroups {

// Each adds to `io`, and skips rows that name no device. The first is for v2, and the others for
// v1.
void ParseIoStat(absl::string_view text, BlockIo& io);
void ParseServicedBytes(absl::string_view text, BlockIo& io);
void ParseServicedOperations(absl::string_view text, BlockIo& io);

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
