#pragma once

#include <functional>
#include <optional>

#include "agent/model/reported.h"
#include "agent/node/collectors/host.h"
#include "agent/node/sampling/collector.h"
#include "procfs/file_reader.h"

namespace cristat {

// This holds what a collector that reads Linux's files is given. The references outlive the
// collector.
struct LinuxContext : CollectorContext {
  const Host& host;
  procfs::DescriptorBudget& budget;
  bool has_runtime = false;
  // This asks the runtime where it keeps images and layers. It is empty if there is no runtime.
  std::function<std::optional<ReportedFilesystems>()> fetch_runtime_filesystems;
  bool skips_unchanged = true;  // Benchmarks turn it off, to measure a node where nothing is idle.

  // An open file holds 5 KiB of kernel memory, which only pays where it is read often.
  procfs::FileReader NewReader() const {
    using Keeps = procfs::FileReader::Keeps;
    const bool is_often = period <= std::chrono::seconds(2);
    return procfs::FileReader(&budget,
                              is_often ? Keeps::kFilesAndDirectories : Keeps::kDirectories);
  }
};

// Returns the reader's faults since the last call.
inline Faults TakeFaults(procfs::FileReader& reader) {
  procfs::Faults faults = reader.TakeFaults();
  return {faults.count, std::move(faults.first)};
}

}  // namespace cristat
