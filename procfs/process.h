#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "procfs/parse.h"

namespace cristat::procfs {

// Times in /proc and cpuacct.stat are in USER_HZ, which is 100 on every current architecture.
inline constexpr uint64_t kNanosecondsPerTick = 10'000'000;

struct ProcessStat {
  absl::string_view name;  // It points into the parsed text.
  char state = '?';
  uint64_t parent = 0;
  Count cpu_ns;
  Count threads;
  Count started_ns;  // It counts from boot.
  Count resident_pages;
};

// Parses /proc/PID/stat. A process chooses its own name, which may hold blanks and parentheses.
std::optional<ProcessStat> ParseProcessStat(absl::string_view text);

struct ProcessIo {
  // These count what a process has made the disks do, or has dirtied for them to do later.
  uint64_t read_bytes = 0;
  uint64_t written_bytes = 0;
  uint64_t output_bytes = 0;  // This counts all that it has written to any descriptor.
};

// Parses /proc/PID/io.
std::optional<ProcessIo> ParseProcessIo(absl::string_view text);

// Returns the soft limit on open files from /proc/PID/limits.
Count ParseOpenFilesLimit(absl::string_view text);

// Returns the cgroup in /proc/PID/cgroup of the v1 hierarchy that has `controller`, or with "" of
// v2.
std::optional<absl::string_view> ParseProcessCgroup(absl::string_view text,
                                                    absl::string_view controller);

}  // namespace cristat::procfs
