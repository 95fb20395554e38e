#include "agent/node/collectors/disk/space_reader.h"

#include <sys/vfs.h>

#include <system_error>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "agent/base/mutex.h"
#include "agent/base/thread.h"

namespace cristat {
namespace {

constexpr Duration kTimeout = 100ms;

}  // namespace

std::optional<Space> MeasureSpace(const std::string& path) {
  struct statfs status {};
  if (statfs(path.c_str(), &status) != 0) return std::nullopt;
  const uint64_t block = status.f_frsize != 0 ? status.f_frsize : status.f_bsize;
  return Space{.capacity = status.f_blocks * block,
               .available = status.f_bavail * block,
               .used = (status.f_blocks - std::min(status.f_blocks, status.f_bfree)) * block,
               .inodes = status.f_files,
               .inodes_free = status.f_ffree};
}

// The state shared with the helpers, the threads that call statfs. One helper is current, and when
// it hangs a new one takes over.
struct SpaceReader::Shared : std::enable_shared_from_this<Shared> {
  bool StartHelper(Faults& faults) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    const uint64_t number = ++helpers_started;
    try {
      StartThread("statfs", [own = shared_from_this(), number] { own->Help(number); }).detach();
    } catch (const std::system_error& error) {
      faults.Add("starting a thread", error.code().message());
      return false;
    }
    helper = number;
    return true;
  }

  void Help(uint64_t own_number) {
    while (const std::optional<std::string> path = AwaitPath(own_number)) {
      const WallTime time = WallNow();
      const std::optional<Space> space = measure(*path);
      const MutexLock lock(mutex);
      if (measuring == own_number) measuring = 0;
      in_flight.erase(*path);
      if (space) {
        results[*path] = {*space, time};
      } else {
        results.erase(*path);
      }
    }
  }

  // Returns nothing once another helper has taken over. A helper stays between refreshes, because
  // a node that has run out of PIDs could not start a new one.
  std::optional<std::string> AwaitPath(uint64_t own_number) {
    const MutexLock lock(mutex);
    while (helper == own_number && queue.empty()) {
      is_working = false;
      changed.NotifyAll();
      while (!is_working && helper == own_number) changed.Wait(mutex);
    }
    if (helper != own_number) return std::nullopt;
    std::string path = std::move(queue.back());
    queue.pop_back();
    in_flight.insert(path);
    last_start = MonoNow();
    measuring = own_number;
    return path;
  }

  Measure measure;
  Mutex mutex;
  CondVar changed;
  std::vector<std::string> queue ABSL_GUARDED_BY(mutex);
  absl::flat_hash_set<std::string> in_flight ABSL_GUARDED_BY(mutex);
  absl::flat_hash_map<std::string, Sample<Space>> results ABSL_GUARDED_BY(mutex);
  // Helpers are numbered from 1, and 0 stands for none.
  uint64_t helpers_started ABSL_GUARDED_BY(mutex) = 0;
  uint64_t helper ABSL_GUARDED_BY(mutex) = 0;     // The current helper.
  uint64_t measuring ABSL_GUARDED_BY(mutex) = 0;  // The helper that is still in the latest call.
  bool is_working ABSL_GUARDED_BY(mutex) = false;
  MonoTime last_start ABSL_GUARDED_BY(mutex);
};

SpaceReader::SpaceReader(Measure measure) : shared_(std::make_shared<Shared>()) {
  shared_->measure = std::move(measure);
}

SpaceReader::~SpaceReader() {
  const MutexLock lock(shared_->mutex);
  shared_->helper = 0;
  shared_->changed.NotifyAll();
}

void SpaceReader::Refresh(const std::vector<std::string>& paths, Faults& faults) {
  Shared& shared = *shared_;
  const absl::flat_hash_set<std::string> wanted(paths.begin(), paths.end());
  const MutexLock lock(shared.mutex);
  absl::erase_if(shared.results, [&](const auto& entry) { return !wanted.contains(entry.first); });
  for (const std::string& path : wanted) {
    if (!shared.in_flight.contains(path)) shared.queue.push_back(path);
  }
  while (!shared.queue.empty()) {
    const bool is_stuck = shared.measuring == shared.helper;
    if ((shared.helper == 0 || is_stuck) && !shared.StartHelper(faults)) break;
    shared.is_working = true;
    shared.last_start = MonoNow();
    shared.changed.NotifyAll();
    while (shared.is_working && MonoNow() < shared.last_start + kTimeout) {
      shared.changed.WaitUntil(shared.mutex, shared.last_start + kTimeout);
    }
  }
  shared.queue.clear();
  for (const std::string& path : shared.in_flight) faults.Add(path, "the mount does not answer");
}

std::optional<Sample<Space>> SpaceReader::Find(const std::string& path) const {
  const MutexLock lock(shared_->mutex);
  const auto found = shared_->results.find(path);
  return found == shared_->results.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace cristat
