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
};

// This is a process of several threads that all slept when it was scanned. Until it uses CPU again,
// it has the same threads and files.
struct SleepingProcess {
  Count started_ns;  // It tells the process from a later one of its number.
  Count cpu_ns;
  Count threads;
  OpenFiles files;
};
using SleepingProcesses = absl::flat_hash_map<uint64_t, SleepingProcess>;

// Counts the threads and open files of some processes, a piece at a time, because a process decides
// how many it has. One that has ended adds nothing.
class ProcessScan {
 public:
  // `earlier` may come from the scan before, and saves looking into what has not run since.
  ProcessScan(std::string proc_root, std::vector<uint64_t> pids, SleepingProcesses earlier = {})
      : proc_root_(std::move(proc_root)),
        pids_(std::move(pids)),
        listed_(pids_.size()),
        earlier_(std::move(earlier)) {}

  // Looks at about a hundred more threads or files. Returns whether the scan has ended.
  bool Advance(FileReader& reader);

  // Each is absent if a process could not be examined, because it would be only a part.
  const std::optional<TaskStates>& states() const { return states_; }
  const std::optional<OpenFiles>& files() const { return files_; }

  // Returns whether over a tenth of the processes had ended before their turn came.
  bool has_missed_many() const { return missed_ * 10 > listed_; }

  SleepingProcesses TakeSleeping() { return std::move(sleeping_); }

 private:
  // This is the process of several threads that is being looked into, with the sums before it.
  struct Current {
    uint64_t pid;
    SleepingProcess process;
    uint64_t sleeping_before;
    OpenFiles files_before;
  };

  void BeginProcess(FileReader& reader);
  bool AddIfStillAsleep(uint64_t pid, const SleepingProcess& now);
  void EndProcess();
  size_t CountThreads(FileReader& reader);
  size_t CountFiles();

  const std::string proc_root_;
  std::vector<uint64_t> pids_;  // These have not been begun.
  const size_t listed_;
  const SleepingProcesses earlier_;
  SleepingProcesses sleeping_;
  std::optional<Current> current_;
  size_t missed_ = 0;
  std::string process_;
  Descriptor threads_;      // It is open while the threads of `process_` are being listed.
  Descriptor descriptors_;  // It is open until its files have been listed too.
  std::optional<TaskStates> states_ = TaskStates();
  std::optional<OpenFiles> files_ = OpenFiles();
};

}  // namespace cristat::procfs
