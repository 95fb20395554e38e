#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "agent/model/health.h"
#include "agent/node/bpf/cpu_table.h"
#include "agent/node/bpf/ending_hooks.h"
#include "agent/node/bpf/memory_table.h"
#include "agent/node/bpf/pids_table.h"
#include "agent/node/bpf/task_table.h"
#include "agent/node/bpf/tcp_table.h"

namespace cristat::bpf {

// The agent's BPF programs. Each reader is loaded by itself, and one that the kernel refuses leaves
// its work to the files.
class Readers {
 public:
  static const Readers& None();

  // Loads the readers of the subsystems that `is_on` names. Then it gives up the capabilities that
  // only loading needs. Each thread has its own, so call this before any other thread starts.
  static Readers Load(const cgroups::Layout& layout, absl::FunctionRef<bool(const char*)> is_on,
                      bool is_enabled);

  // Each is null if the files must be read.
  CpuTable* cpu() const { return Get(cpu_); }
  MemoryTable* memory() const { return Get(memory_); }
  TaskTable* tasks() const { return Get(tasks_); }
  PidsTable* pids() const { return Get(pids_); }
  TcpTable* tcp() const { return Get(tcp_); }
  EndingHooks* endings() const { return Get(endings_); }

  // Any thread may call this.
  std::vector<ReaderState> States() const;

 private:
  // Absent if the reader's subsystem is off.
  template <typename Reader>
  using Loaded = std::optional<absl::StatusOr<std::unique_ptr<Reader>>>;

  template <typename Reader>
  static Reader* Get(const Loaded<Reader>& loaded) {
    return loaded && loaded->ok() ? (*loaded)->get() : nullptr;
  }

  Loaded<CpuTable> cpu_;
  Loaded<MemoryTable> memory_;
  Loaded<TaskTable> tasks_;
  Loaded<PidsTable> pids_;
  Loaded<TcpTable> tcp_;
  Loaded<EndingHooks> endings_;
};

}  // namespace cristat::bpf
