#include "agent/collectors/space_reader.h"

#include <sys/vfs.h>

#include <condition_variable>
#include <mutex>
#include <system_error>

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
  // Takes paths from the queue until another has taken over. It stays between refreshes, because a
  // node that has run out of process IDs could not start a new one.
  void Help(uint64_t own_number) {
    std::unique_lock lock(mutex);
    while (helper == own_number) {
      if (queue.empty()) {
        is_working = false;
        changed.notify_all();
        changed.wait(lock, [&] { return is_working || helper != own_number; });
        continue;
      }
      const std::string path = std::move(queue.back());
      queue.pop_back();
      in_flight.insert(path);
      last_start = MonoNow();
      measuring = own_number;
      lock.unlock();
      const UnixNanos time = WallNow();
      const std::optional<Space> space = measure(path);
      lock.lock();
      if (measuring == own_number) measuring = 0;
      in_flight.erase(path);
      if (space) {
        results[path] = {*space, time};
      } else {
        results.erase(path);
      }
    }
  }

  Measure measure;
  std::mutex mutex;  // guards all below
  std::condition_variable changed;
  std::vector<std::string> queue;
  absl::flat_hash_set<std::string> in_flight;
  absl::flat_hash_map<std::string, Sample<Space>> results;
  uint64_t helpers_started = 0;
  uint64_t helper = 0;     // the number of the one in charge, if any
  uint64_t measuring = 0;  // the latest to begin a call, until that returns
  bool is_working = false;
  MonoTime last_start;
};

SpaceReader::SpaceReader(Measure measure) : shared_(std::make_shared<Shared>()) {
  shared_->measure = std::move(measure);
}

SpaceReader::~SpaceReader() {
  const std::lock_guard lock(shared_->mutex);
  shared_->helper = 0;
  shared_->changed.notify_all();
}

bool SpaceReader::StartHelper(procfs::Faults& faults) {
  const uint64_t number = ++shared_->helpers_started;
  try {
    StartThread("statfs", [own = shared_, number] { own->Help(number); }).detach();
  } catch (const std::system_error& error) {
    faults.Add("starting a thread", error.code().message());
    return false;
  }
  shared_->helper = number;
  return true;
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
    const bool is_stuck = shared.measuring == shared.helper;
    if ((shared.helper == 0 || is_stuck) && !StartHelper(faults)) break;
    shared.is_working = true;
    shared.last_start = MonoNow();
    shared.changed.notify_all();
    while (shared.is_working && MonoNow() < shared.last_start + kPatience) {
      shared.changed.wait_until(lock, shared.last_start + kPatience);
    }
  }
  shared.queue.clear();
  for (const std::string& path : shared.in_flight) faults.Add(path, "the mount does not answer");
}

std::optional<Sample<Space>> SpaceReader::Find(const std::string& path) const {
  const std::lock_guard lock(shared_->mutex);
  const auto found = shared_->results.find(path);
  return found == shared_->results.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace cristat
