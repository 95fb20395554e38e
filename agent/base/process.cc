#include "agent/base/process.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <exception>

#include "absl/strings/str_cat.h"
#include "agent/base/log.h"

namespace cristat {
namespace {

[[noreturn]] void ExitForException() {
  // Without an exception it is a bug, whose core dump is wanted.
  if (!std::current_exception()) std::abort();
  try {
    throw;
  } catch (const std::exception& error) {
    Log(absl::StrCat("cannot go on, most likely for lack of threads (pids.max) or memory: ",
                     error.what()));
  }
  _exit(1);
}

}  // namespace

void PrepareProcess() {
  // Read-only, so that writing to it still fails.
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDONLY | O_CLOEXEC);
  }
  // Unwinding to main would wait for the threads that have started.
  std::set_terminate(ExitForException);
}

sigset_t PrepareToServe() {
  sigset_t stop{};
  sigemptyset(&stop);
  sigaddset(&stop, SIGTERM);
  sigaddset(&stop, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);
  signal(SIGPIPE, SIG_IGN);
  // Each further arena keeps free memory of its own, and the threads mostly sleep.
  mallopt(M_ARENA_MAX, 2);
  // Small blocks that wait to be merged make every large allocation walk cold memory.
  mallopt(M_MXFAST, 0);
  // Left to itself, glibc raises these to the largest page ever served, and keeps that much.
  mallopt(M_MMAP_THRESHOLD, 2 << 20);
  mallopt(M_TRIM_THRESHOLD, 1 << 20);
  return stop;
}

void ReturnFreeMemory() { malloc_trim(0); }

uint64_t RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::min<rlim_t>(limit.rlim_max, 1 << 20);
  setrlimit(RLIMIT_NOFILE, &limit);
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

void ExitSoon() {
  signal(SIGALRM, [](int) { _exit(0); });
  alarm(3);
}

}  // namespace cristat
