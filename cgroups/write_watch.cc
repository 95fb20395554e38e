#include "cgroups/write_watch.h"

#include <sys/inotify.h>

#include <utility>

#include "procfs/inotify.h"

namespace cristat::cgroups {

bool WriteWatch::Subscription::TakeWritten() {
  return !writes_ || std::exchange(seen_, *writes_) != *writes_;
}

WriteWatch::Subscription WriteWatch::Subscribe(const Folder& folder) {
  Subscription subscription;
  if (!folder) {  // A missing controller: read once, and never again.
    subscription.writes_ = std::make_shared<uint64_t>(1);
    return subscription;
  }
  if (!inotify_) inotify_ = procfs::OpenInotify();
  const int watch = inotify_add_watch(inotify_.get(), folder.path.c_str(), IN_MODIFY);
  if (watch < 0) return subscription;
  // inotify returns the same watch descriptor for the same directory, so subscriptions share one.
  std::weak_ptr<uint64_t>& shared = writes_by_watch_[watch];
  subscription.writes_ = shared.lock();
  if (!subscription.writes_) {
    // NOLINTNEXTLINE(modernize-make-shared): make_shared takes no deleter.
    subscription.writes_.reset(new uint64_t(1), [this, watch](const uint64_t* writes) {
      inotify_rm_watch(inotify_.get(), watch);
      writes_by_watch_.erase(watch);
      delete writes;
    });
    shared = subscription.writes_;
  }
  return subscription;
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
