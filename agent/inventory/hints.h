#pragma once

#include <sys/inotify.h>

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "agent/model/host.h"
#include "agent/model/inventory.h"
#include "procfs/descriptor.h"
#include "procfs/file_reader.h"

namespace cristat {

// Notices that the runtime's lists are about to change, without asking the runtime: folders named
// after a container come and go in the cgroup tree and in containerd's records. Each such event
// is an expectation until an inventory bears it out. Not thread-safe.
class Hints {
 public:
  explicit Hints(const Host& host);

  // Readable when Poll has something to take in.
  int fd() const { return inotify_.get(); }

  // Returns whether there is a new expectation.
  bool Poll();

  bool ExpectsChange() const { return !expected_.empty(); }

  // Drops the expectations that `inventory` has met, and those from before `expiry`. Only ones
  // from before `taken_at` count as met, since a later event may not show in it.
  void Compare(const Inventory& inventory, MonoTime taken_at, MonoTime expiry);

  // Whether every start, end and removal gives a hint.
  bool IsThorough() const { return !runtime_root_.empty() && SeesStarts(); }

  // Whether at least every start does. If not, no inventory can be taken to be current.
  bool SeesStarts() const { return sees_pods_ && failure_.empty(); }

  // Why a folder could not be watched, or nothing.
  const std::string& failure() const { return failure_; }

  // Watches whatever is not yet watched, after a failure or lost events.
  void WatchAgain();

 private:
  enum class Expect { kListed, kRunning, kNotRunning, kNotListed };
  struct Expectation {
    Expect what;
    MonoTime since;
  };
  enum class Holds { kCgroups, kWayToRecords, kRecords };
  struct Watched {
    std::string path;
    Holds holds;
  };

  bool Watch(const std::string& path, Holds holds);
  std::vector<std::string> Subdirectories(const std::string& path);
  void WatchCgroups(const std::string& path, bool is_new);
  void WatchRecords();
  void Handle(const inotify_event& event);
  void UnwatchIf(absl::FunctionRef<bool(const std::string& path)> is_removed);
  void Add(absl::string_view id, Expect what);

  const Host& host_;
  procfs::Descriptor inotify_;
  procfs::FileReader reader_;
  absl::flat_hash_map<int, Watched> watched_;
  absl::flat_hash_map<std::string, Expectation> expected_;
  bool has_news_ = false;
  std::string runtime_root_;  // containerd's, once it is watched
  bool sees_pods_ = true;
  std::string failure_;
};

// The run of 64 hexadecimal digits in a name such as "crio-<id>.scope", or nothing.
absl::string_view ContainerIdIn(absl::string_view name);

}  // namespace cristat
