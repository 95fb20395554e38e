#include "agent/cri/resources.h"

#include <fcntl.h>
#include <grpc/support/cpu.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <future>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "agent/base/clock.h"
#include "agent/base/descriptor.h"
#include "agent/base/process.h"

namespace cristat {
namespace {

// gRPC has two executors, two timers, and a pool that grows with the machine.
size_t GrpcThreads() { return 4 + std::clamp(gpr_cpu_num_cores(), 2U, 32U); }

absl::Status CheckDescriptors() {
  constexpr size_t kNeeded = 29;
  const uint64_t limit = RaiseDescriptorLimit();
  std::vector<Descriptor> opened;
  while (opened.size() < kNeeded) {
    if (opened.emplace_back(open("/", O_PATH | O_CLOEXEC))) continue;
    return absl::ResourceExhaustedError(absl::StrCat(
        "cannot open the ", kNeeded, " files that it needs to start: the limit nofile is ", limit,
        "; raise it (LimitNOFILE=, ulimit -n), or else fs.file-max"));
  }
  return absl::OkStatus();
}

absl::Status CheckThreads(size_t needed) {
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future();
  std::vector<pid_t> ids(needed);
  std::vector<std::thread> threads;
  absl::Status status;
  try {
    for (pid_t& id : ids) {
      threads.emplace_back([&id, released] {
        id = gettid();
        released.wait();
      });
    }
  } catch (const std::system_error&) {
    status = absl::ResourceExhaustedError(absl::StrCat(
        "cannot start the ", needed + 1, " threads that it needs, only ", threads.size() + 1,
        ": raise its cgroup's pids.max (TasksMax=), or else ulimit -u or -v"));
  }
  release.set_value();
  for (size_t i = 0; i < threads.size(); ++i) {
    threads[i].join();
    // A thread counts against the limit for a moment after it has been joined.
    const MonoTime deadline = MonoNow() + 20ms;
    while (tgkill(getpid(), ids[i], 0) == 0 && MonoNow() < deadline) std::this_thread::yield();
  }
  return status;
}

}  // namespace

absl::Status CheckResources(size_t own_threads) {
  const absl::Status descriptors = CheckDescriptors();
  return descriptors.ok() ? CheckThreads(own_threads + GrpcThreads()) : descriptors;
}

}  // namespace cristat
