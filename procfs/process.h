#pragma once

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "procfs/parse.h"

namespace cristat::procfs {

// Times in /proc and cpuacct.stat are in USER_HZ, which is 100 on every current architecture.
inline constexpr uint64_t kNanosecondsPerTick = 10'000'000;

// The fields of /proc/PID/stat that cristat uses.
struct ProcessStat {
  absl::string_view name;  // Points into the parsed text.
  char state = '?';
  uint64_t parent = 0;
  Count cpu_ns;
  Count threads;
  Count started_ns;  // Since boot.
  Count resident_pages;
};

// Parses /proc/PID/stat. A process chooses its own name, which may hold blanks and parentheses.
std::optional<ProcessStat> ParseProcessStat(absl::string_view text);

// Returns how many threads a process has. This takes one system call, and prints no text.
Count CountThreads(absl::string_view proc_root, uint64_t pid);

struct ProcessIo {
  // Block I/O that the process has caused. Writes count when it dirties the page cache.
  uint64_t read_bytes = 0;
  uint64_t written_bytes = 0;
  uint64_t output_bytes = 0;  // wchar: bytes written to any descriptor, pipes and sockets too.
};

// Parses /proc/PID/io.
std::optional<ProcessIo> ParseProcessIo(absl::string_view text);

// Returns the soft limit on open files from /proc/PID/limits.
Count ParseOpenFilesLimit(absl::string_view text);

// Returns the cgroup that the text of /proc/PID/cgroup names for the v1 hierarchy of `controller`,
// or for v2 if `controller` is empty.
std::optional<absl::string_view> ParseProcessCgroup(absl::string_view text,
                                                    absl::string_view controller);

}  // namespace cristat::procfs
