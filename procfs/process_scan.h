#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "procfs/descriptor.h"
#include "procfs/file_reader.h"
#include "procfs/parse.h"

namespace cristat::procfs {

struct OpenFiles {
  uint64_t descriptors = 0;
  uint64_t sockets = 0;
  bool operator==(const OpenFiles&) const = default;
};

struct TaskStates {
  uint64_t running = 0;
  uint64_t sleeping = 0;
  uint64_t stopped = 0;
  uint64_t uninterruptible = 0;
  bool operator==(const TaskStates&) const = default;

  // Counts a thread, by the letter that /proc has for its state.
  void Add(char state);
};

// A thread's time on a CPU and in a run queue, since it began.
struct ThreadTimes {
  uint32_t id = 0;
  uint32_t allowed_cpus = 0;
  uint64_t run_ns = 0;
  uint64_t wait_ns = 0;
};

// A multi-threaded process whose threads were all asleep at the last scan. Until it uses CPU again
// its threads and files cannot change, so the next scan reuses these counts.
struct SleepingProcess {
  Count started_ns;  // Detects a reused PID.
  Count cpu_ns;
  Count threads;
  OpenFiles files;
  std::vector<ThreadTimes> times;
};

// To tell sockets from other files takes a system call for each. So the count is reused, a few
// times, while the process has as many descriptors and its network namespace as many sockets.
struct CountedFiles {
  Count started_ns;
  Count sockets_of_namespace;
  OpenFiles files;
  int reuses = 0;
};

// What one scan leaves for the next, by PID.
struct ScanNotes {
  absl::flat_hash_map<uint64_t, SleepingProcess> sleeping;
  absl::flat_hash_map<uint64_t, CountedFiles> counted;
};

// Counts the thread states and open files of a list of processes. Works in small steps, because a
// process can have any number of both. A process that has exited adds nothing.
class ProcessScan {
 public:
  // `earlier` is TakeNotes() of the previous scan, if there was one.
  ProcessScan(std::string proc_root, std::vector<uint64_t> pids, ScanNotes earlier = {},
              bool with_times = false)
      : proc_root_(std::move(proc_root)),
        pids_(std::move(pids)),
        listed_(pids_.size()),
        earlier_(std::move(earlier)),
        with_times_(with_times) {}

  // Examines about a hundred more threads or files. Returns true once the scan has ended.
  bool Advance(FileReader& reader);

  // The totals. Each is absent if any process could not be examined.
  const std::optional<TaskStates>& states() const { return states_; }
  const std::optional<OpenFiles>& files() const { return files_; }

  // Whether over a tenth of the processes had exited before the scan reached them.
  bool has_missed_many() const { return missed_ * 10 > listed_; }

  ScanNotes TakeNotes() { return std::move(notes_); }

  // Sorted by ID. Empty unless they were asked for, and the kernel keeps them.
  std::vector<ThreadTimes> TakeTimes();

 private:
  // The multi-threaded process being scanned, and the totals before it.
  struct Current {
    uint64_t pid;
    SleepingProcess process;
    uint64_t sleeping_before;
    OpenFiles files_before;
    size_t times_before;
  };

  void BeginProcess(FileReader& reader);
  bool AddIfStillAsleep(uint64_t pid, const SleepingProcess& now);
  void BeginFiles(FileReader& reader, uint64_t pid, Count started_ns);
  void EndProcess();
  size_t CountThreads(FileReader& reader);
  void AddTimes(uint64_t id, std::optional<absl::string_view> schedstat);
  size_t CountFiles();

  const std::string proc_root_;
  std::vector<uint64_t> pids_;  // Not yet scanned.
  const size_t listed_;
  const ScanNotes earlier_;
  const bool with_times_;
  std::vector<ThreadTimes> times_;
  ScanNotes notes_;
  // The process whose files are being counted, with the totals before it.
  std::optional<std::pair<uint64_t, CountedFiles>> counting_;
  std::optional<Current> current_;
  size_t missed_ = 0;
  std::string process_;
  Descriptor threads_;      // The task/ directory of `process_`, open until it has been listed.
  Descriptor descriptors_;  // The same for fd/.
  std::optional<TaskStates> states_ = TaskStates();
  std::optional<OpenFiles> files_ = OpenFiles();
};

}  // namespace cristat::procfs
