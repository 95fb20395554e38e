#include "cgroups/write_watch.h"

#include <sys/inotify.h>

#include "procfs/inotify.h"

namespace cristat::cgroups {

std::shared_ptr<const uint64_t> WriteWatch::Subscribe(const Folder& folder) {
  // A missing controller: read once, and never again.
  if (!folder) return std::make_shared<uint64_t>(1);
  if (!inotify_) inotify_ = procfs::OpenInotify();
  const int watch = inotify_add_watch(inotify_.get(), folder.path.c_str(), IN_MODIFY);
  if (watch < 0) return nullptr;
  // inotify returns the same watch descriptor for the same directory, so subscriptions share one.
  if (auto shared = writes_by_watch_[watch].lock()) return shared;
  std::shared_ptr<uint64_t> writes(new uint64_t(1), [this, watch](const uint64_t* count) {
    inotify_rm_watch(inotify_.get(), watch);
    writes_by_watch_.erase(watch);
    delete count;
  });
  writes_by_watch_[watch] = writes;
  return writes;
}

void WriteWatch::NoteAllWritten() {
  all_noted_at_ = std::chrono::steady_clock::now();
  for (const auto& [watch, writes] : writes_by_watch_) ++*writes.lock();
}

void WriteWatch::Poll() {
  if (!inotify_) return;
  if (std::chrono::steady_clock::now() - all_noted_at_ >= std::chrono::minutes(5)) NoteAllWritten();
  procfs::DrainInotify(inotify_, [this](const inotify_event& event) {
    if ((event.mask & IN_Q_OVERFLOW) != 0) {
      NoteAllWritten();
    } else if (const auto found = writes_by_watch_.find(event.wd);
               found != writes_by_watch_.end()) {
      ++*found->second.lock();
    }
  });
}

}  // namespace cristat::cgroups
