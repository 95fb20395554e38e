#pragma once

#include <functional>
#include <optional>

#include "agent/model/reported.h"
#include "agent/node/bpf/readers.h"
#include "agent/node/collectors/host.h"
#include "agent/node/sampling/collector.h"
#include "procfs/file_reader.h"

namespace cristat {

// What a collector that reads Linux's files is constructed with. The references outlive it.
struct LinuxContext : CollectorContext {
  const Host& host;
  procfs::DescriptorBudget& budget;
  bool has_runtime = false;
  const bpf::Readers& bpf = bpf::Readers::None();
  // Asks the runtime where it keeps images and layers. Empty if there is no runtime.
  std::function<std::optional<ReportedFilesystems>()> fetch_runtime_filesystems;
  bool skips_unchanged = true;  // Benchmarks turn it off, to measure a node where nothing is idle.

  // An open file holds 5 KiB of kernel memory, which only pays where it is read often.
  procfs::FileReader NewReader() const {
    using KeepOpen = procfs::FileReader::KeepOpen;
    const bool is_often = period <= 2s;
    return procfs::FileReader(&budget,
                              is_often ? KeepOpen::kFilesAndDirectories : KeepOpen::kDirectories);
  }
};

// Returns the reader's faults since the last call, as the agent's own type.
inline Faults TakeFaults(procfs::FileReader& reader) {
  procfs::Faults faults = reader.TakeFaults();
  return {faults.count, std::move(faults.first)};
}

}  // namespace cristat
