#pragma once

#include <sys/inotify.h>

#include <atomic>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "agent/node/collectors/host.h"
#include "agent/node/sampling/change_watcher.h"
#include "procfs/descriptor.h"
#include "procfs/file_reader.h"

namespace cristat {

// A ChangeWatcher that uses inotify on the cgroup tree and on containerd's metadata directories. A
// directory named after a container ID appears or disappears there just before the runtime's lists
// change.
class InotifyWatcher : public ChangeWatcher {
 public:
  explicit InotifyWatcher(const Host& host) : host_(host) {}

  void Maintain() override;
  bool HasEvents() const override;
  bool TakeEvents() override;
  void Wait(MonoTime deadline) override { wakeup_.Wait(fd_, deadline); }
  bool ExpectsChange() const override { return !expected_.empty(); }
  void Compare(const Inventory& inventory, MonoTime taken_at) override;
  bool MayMissStarts() const override { return !sees_pods_ || !failure_.empty(); }
  bool SeesEveryChange() const override { return !runtime_root_.empty() && !MayMissStarts(); }

 private:
  enum class Expect { kListed, kRunning, kNotRunning, kNotListed };
  struct Expectation {
    Expect what;
    MonoTime since;
  };
  enum class Contents { kCgroups, kParentOfRecords, kRecords };
  struct Watched {
    std::string path;
    Contents contents;
  };

  bool Open();
  void WatchAgain();
  bool Watch(const std::string& path, Contents contents);
  std::vector<std::string> Subdirectories(const std::string& path);
  void WatchCgroups(const std::string& path, bool is_new);
  void WatchRecords();
  void Handle(const inotify_event& event);
  void UnwatchIf(absl::FunctionRef<bool(const std::string& path)> is_removed);
  void Add(absl::string_view id, Expect what);

  const Host& host_;
  procfs::Descriptor inotify_;
  std::atomic<int> fd_ = -1;  // A copy of `inotify_` for other threads to poll.
  std::optional<MonoTime> watched_at_;
  procfs::FileReader reader_;
  absl::flat_hash_map<int, Watched> watched_;
  absl::flat_hash_map<std::string, Expectation> expected_;
  bool expects_more_ = false;
  std::string runtime_root_;  // containerd's root, once it is watched.
  bool sees_pods_ = true;
  std::string failure_;  // Why a directory could not be watched, or empty.
};

}  // namespace cristat
