#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "agent/model/endings.h"
#include "agent/node/bpf/programs/records.h"

namespace cristat {

// Sorts the records of the kernel's hooks by container. It goes by the cgroups' names alone, since
// a container may end before the inventory has it.
class EndingLog {
 public:
  explicit EndingLog(bool has_runtime) : has_runtime_(has_runtime) {}

  // Returns false if there is no room for the record.
  bool Add(const EndingRecord& record, absl::string_view cgroup, Instant now);

  // Forgets what is old, and returns whether anything has changed since the last call.
  bool Settle(MonoTime now);

  const Endings& endings() const { return endings_; }

 private:
  struct Notes {
    MonoTime changed_at;
    uint64_t nested_cpu_ns = 0;  // The most of any cgroup inside the container's.
  };

  // The record's cgroup is `depth` levels below the container's.
  bool AddTo(absl::string_view key, int depth, const EndingRecord& record, Instant now);
  std::optional<Shortage> ShortageOf(const EndingRecord& record, int depth) const;

  const bool has_runtime_;
  Endings endings_;
  absl::flat_hash_map<std::string, Notes> notes_;
  uint64_t victims_ = 0;
  bool has_changed_ = true;
};

}  // namespace cristat
