#pragma once

#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "agent/model/samples.h"
#include "agent/node/collectors/host.h"
#include "procfs/file_reader.h"
#include "procfs/process.h"

namespace cristat {

// Lists the processes of one container again and again, and follows them from one list to the next.
class ProcessList {
 public:
  // The processes of a container that has more are not listed.
  static constexpr size_t kMaxProcesses = 2000;

  // What has started less than this long ago has no past that could blur its rates.
  static constexpr Duration kYoung = std::chrono::seconds(10);

  // Returns nothing if it cannot see them all.
  std::optional<Processes> Read(const Host& host, const std::string& cgroup, bool with_descendants,
                                procfs::FileReader& reader);

  // Says that the container has used no CPU since the last list. So the rates of the next one
  // cover only the time from now on.
  void NoteIdle(MonoTime now) { read_at_ = now; }

 private:
  struct Counters {
    Count started_ns;  // It tells a process from an earlier one of its number.
    uint64_t parent = 0;
    uint64_t cpu_ns = 0;
    std::optional<procfs::ProcessIo> io;
  };
  using Known = absl::flat_hash_map<uint64_t, Counters>;

  void AddRates(const Known& now, double seconds, std::vector<Process>& processes) const;
  void AddIo(Count read, Count written, double seconds, Processes& list);

  std::optional<MonoTime> read_at_;
  Known known_;

  // These are the sums over the last list, and the counters that rise with those.
  Count listed_read_;
  Count listed_written_;
  Count read_;
  Count written_;
};

}  // namespace cristat
