#include "agent/collectors/space_reader.h"

#include <sys/vfs.h>

#include <condition_variable>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "agent/base/thread.h"

namespace cristat {
namespace {

constexpr Duration kPatience = std::chrono::milliseconds(100);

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

struct SpaceReader::Shared {
  // Takes paths from the queue until there are none, or until another helper has taken over.
  void Help(uint64_t own_number) {
    std::unique_lock lock(mutex);
    while (helper == own_number && !queue.empty()) {
      const std::string path = std::move(queue.back());
      queue.pop_back();
      in_flight.insert(path);
      last_start = MonoNow();
      lock.unlock();
      const UnixNanos time = WallNow();
      const std::optional<Space> space = measure(path);
      lock.lock();
      in_flight.erase(path);
      if (space) {
        results[path] = {*space, time};
      } else {
        results.erase(path);
      }
    }
    if (helper == own_number) helper = 0;
    helper_done.notify_one();
  }

  Measure measure;
  std::mutex mutex;  // guards all below
  std::condition_variable helper_done;
  std::vector<std::string> queue;
  absl::flat_hash_set<std::string> in_flight;
  absl::flat_hash_map<std::string, Sample<Space>> results;
  uint64_t helpers_started = 0;
  uint64_t helper = 0;  // the number of the one in charge, if any
  MonoTime last_start;
};

SpaceReader::SpaceReader(Measure measure) : shared_(std::make_shared<Shared>()) {
  shared_->measure = std::move(measure);
}

void SpaceReader::Refresh(const std::vector<std::string>& paths, procfs::Faults& faults) {
  Shared& shared = *shared_;
  const absl::flat_hash_set<std::string> wanted(paths.begin(), paths.end());
  std::unique_lock lock(shared.mutex);
  absl::erase_if(shared.results, [&](const auto& entry) { return !wanted.contains(entry.first); });
  for (const std::string& path : wanted) {
    if (!shared.in_flight.contains(path)) shared.queue.push_back(path);
  }
  while (!shared.queue.empty()) {
    shared.helper = ++shared.helpers_started;
    shared.last_start = MonoNow();
    StartThread("statfs", [own = shared_, number = shared.helper] { own->Help(number); }).detach();
    while (shared.helper != 0 && MonoNow() < shared.last_start + kPatience) {
      shared.helper_done.wait_until(lock, shared.last_start + kPatience);
    }
  }
  shared.helper = 0;
  for (const std::string& path : shared.in_flight) faults.Add(path, "the mount does not answer");
}

std::optional<Sample<Space>> SpaceReader::Find(const std::string& path) const {
  const std::lock_guard lock(shared_->mutex);
  const auto found = shared_->results.find(path);
  return found == shared_->results.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace cristat
