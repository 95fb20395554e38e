#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "agent/model/health.h"
#include "agent/node/bpf/cpu_table.h"
#include "agent/node/bpf/ending_hooks.h"
#include "agent/node/bpf/memory_table.h"
#include "agent/node/bpf/task_table.h"

namespace cristat::bpf {

// The agent's BPF programs. Each reader is loaded by itself, and one that the kernel refuses leaves
// its work to the files.
class Readers {
 public:
  // Which readers have a collector to use them.
  struct Wanted {
    bool cpu = false;
    bool memory = false;
    bool tasks = false;
  };

  static const Readers& None();

  // Also gives up the capabilities that only loading needs. Each thread has its own, so call this
  // before any other thread starts.
  static Readers Load(const cgroups::Layout& layout, Wanted wanted, bool is_enabled);

  // Each is null if the files must be read.
  CpuTable* cpu() const { return Get(cpu_); }
  MemoryTable* memory() const { return Get(memory_); }
  TaskTable* tasks() const { return Get(tasks_); }
  EndingHooks* endings() const { return Get(endings_); }

  // Any thread may call this.
  std::vector<ReaderState> States() const;

 private:
  // Absent if the reader is not wanted.
  template <typename Reader>
  using Loaded = std::optional<absl::StatusOr<std::unique_ptr<Reader>>>;

  template <typename Reader>
  static Reader* Get(const Loaded<Reader>& loaded) {
    return loaded && loaded->ok() ? (*loaded)->get() : nullptr;
  }

  Loaded<CpuTable> cpu_;
  Loaded<MemoryTable> memory_;
  Loaded<TaskTable> tasks_;
  Loaded<EndingHooks> endings_;
};

}  // namespace cristat::bpf
