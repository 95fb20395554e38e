#include "agent/node/collectors/own_usage.h"

#include <unistd.h>

#include "procfs/file_reader.h"
#include "procfs/process.h"

namespace cristat {

OwnUsage ReadOwnUsage() {
  OwnUsage own;
  procfs::FileReader reader;
  if (const auto stat = reader.Parse("/proc/self", "stat", procfs::ParseProcessStat)) {
    own = {.cpu_ns = stat->cpu_ns,
           .resident_bytes = procfs::Multiply(stat->resident_pages, getpagesize()),
           .threads = stat->threads};
  }
  uint64_t open_files = 0;
  if (procfs::ListDirectory("/proc/self/fd", [&](int, procfs::DirectoryEntry) { ++open_files; })) {
    own.open_files = open_files - 1;  // Less the descriptor of the listing itself.
  }
  return own;
}

}  // namespace cristat
