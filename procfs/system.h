#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "procfs/file_reader.h"
#include "procfs/parse.h"

// Parsers for the files of /proc that describe the whole machine.
namespace cristat::procfs {

// /proc/stat.
struct KernelStat {
  uint64_t user_ns = 0;    // Includes nice.
  uint64_t system_ns = 0;  // Includes interrupts.
  uint64_t cpus = 0;
  Count boot_time_s;  // Since the Unix epoch.
};
std::optional<KernelStat> ParseKernelStat(absl::string_view text);

// /proc/meminfo, in bytes.
struct MemoryInfo {
  uint64_t total = 0;
  Count anonymous;
  Count cache;  // Includes buffers.
  Count mapped;
  Count active_file;
  Count inactive_file;
  Count swap_total;
  Count swap_used;
};
std::optional<MemoryInfo> ParseMemoryInfo(absl::string_view text);

// /proc/loadavg.
struct Load {
  double average1 = 0;
  double average5 = 0;
  double average15 = 0;
  uint64_t tasks = 0;
};
std::optional<Load> ParseLoad(absl::string_view text);

// One row of /proc/diskstats.
struct Disk {
  struct Direction {
    uint64_t completed = 0;
    uint64_t merged = 0;
    uint64_t sectors = 0;
    uint64_t time_ms = 0;
  };
  DeviceNumber device;
  std::string name;
  Direction reads;
  Direction writes;
  uint64_t in_flight = 0;
  uint64_t busy_ms = 0;
  uint64_t weighted_ms = 0;
};
std::vector<Disk> ParseDisks(absl::string_view text);

struct CpuTopology {
  Count cores;
  Count sockets;
};

// Reads /sys/devices/system/cpu, because /proc/cpuinfo names no cores or sockets on Arm.
CpuTopology ReadCpuTopology(FileReader& reader, const std::string& folder);

// Returns the PRETTY_NAME in os-release, or "".
absl::string_view ParseOsName(absl::string_view text);

}  // namespace cristat::procfs
