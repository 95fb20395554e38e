#include "agent/node/collectors/discovery/inotify_watcher.h"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/base/problems.h"
#include "cgroups/paths.h"
#include "procfs/inotify.h"

namespace cristat {
namespace {

// The ID under which lost events are expected. Any inventory taken afterwards satisfies it.
constexpr absl::string_view kLostEvents = "";

constexpr Duration kRetryInterval = 5s;
// Other programs, such as Docker, also name cgroups by an ID. The runtime will never list those.
constexpr Duration kExpectationLifetime = 20s;

constexpr absl::string_view kCriFolder = "io.containerd.grpc.v1.cri";

// CRI-O's monitor and systemd's units for mounts are named after a container without being it.
bool IsNotAContainer(absl::string_view name) {
  return absl::StrContains(name, "conmon") || absl::EndsWith(name, ".mount");
}

}  // namespace

bool InotifyWatcher::Open() {
  if (!inotify_) inotify_ = procfs::OpenInotify();
  if (!inotify_) failure_ = "cannot use inotify: " + std::generic_category().message(errno);
  fd_ = inotify_.get();
  return static_cast<bool>(inotify_);
}

void InotifyWatcher::Maintain() {
  if (watched_at_ && (failure_.empty() || MonoNow() - *watched_at_ < kRetryInterval)) return;
  if (watched_at_) {
    WatchAgain();
  } else if (Open()) {
    WatchCgroups(host_.layout.Locate(host_.layout.primary(), "/").path, /*is_new=*/false);
  }
  watched_at_ = MonoNow();
}

bool InotifyWatcher::HasEvents() const {
  pollfd events{fd_, POLLIN};
  return events.fd >= 0 && poll(&events, 1, 0) != 0;
}

// Watches whatever is not yet watched, after a failure or lost events.
void InotifyWatcher::WatchAgain() {
  if (!Open()) return;
  failure_.clear();
  UnwatchIf([](const std::string& path) { return !procfs::Exists(path); });
  WatchCgroups(host_.layout.Locate(host_.layout.primary(), "/").path, /*is_new=*/false);
  runtime_root_.clear();
  Add(kLostEvents, Expect::kNotListed);
}

bool InotifyWatcher::Watch(const std::string& path, Contents contents) {
  if (!inotify_) return false;
  const int watch =
      inotify_add_watch(inotify_.get(), path.c_str(), IN_CREATE | IN_DELETE | IN_ONLYDIR);
  if (watch >= 0) watched_[watch] = {path, contents};
  if (watch < 0 && errno != ENOENT) {
    const std::string cause =
        errno == ENOSPC ? "no inotify watch is left" : std::generic_category().message(errno);
    failure_ = absl::StrCat("cannot watch ", path, ": ", cause);
  }
  return watch >= 0;
}

std::vector<std::string> InotifyWatcher::Subdirectories(const std::string& path) {
  std::vector<std::string> names = reader_.Subdirectories(path);
  if (reader_.fault_count() > 0) failure_ = "cannot list " + reader_.TakeFaults().first;
  return names;
}

// The kernel may keep the watch of a removed cgroup for ever.
void InotifyWatcher::UnwatchIf(absl::FunctionRef<bool(const std::string&)> is_removed) {
  absl::erase_if(watched_, [&](const auto& entry) {
    if (!is_removed(entry.second.path)) return false;
    inotify_rm_watch(inotify_.get(), entry.first);
    return true;
  });
}

// Watches every cgroup down to the containers, and nothing inside them.
void InotifyWatcher::WatchCgroups(const std::string& path, bool is_new) {
  const absl::string_view name = cgroups::BaseName(path);
  if (IsNotAContainer(name)) return;
  if (const absl::string_view id = cgroups::ContainerIdIn(name); !id.empty()) {
    if (is_new) Add(id, Expect::kRunning);
  } else if (Watch(path, Contents::kCgroups)) {
    for (const std::string& child : Subdirectories(path)) {
      WatchCgroups(absl::StrCat(path, "/", child), is_new);
    }
  }
}

// Creating and removing a container touch no cgroup, but containerd keeps a directory for each. It
// makes the directories above those when it first needs them.
void InotifyWatcher::WatchRecords() {
  const std::string cri = absl::StrCat(runtime_root_, "/", kCriFolder);
  if (!Watch(runtime_root_, Contents::kParentOfRecords)) return runtime_root_.clear();
  if (!Watch(cri, Contents::kParentOfRecords)) return;
  for (const std::string& records : {cri + "/containers", cri + "/sandboxes"}) {
    const size_t watches_before = watched_.size();
    if (!Watch(records, Contents::kRecords) || watched_.size() == watches_before) continue;
    for (const std::string& id : Subdirectories(records)) {
      if (!expected_.contains(id)) Add(id, Expect::kListed);
    }
  }
}

void InotifyWatcher::Add(absl::string_view id, Expect what) {
  expected_[id] = {what, MonoNow()};
  expects_more_ = true;
}

bool InotifyWatcher::TakeEvents() {
  procfs::DrainInotify(inotify_, [this](const inotify_event& event) { Handle(event); });
  return std::exchange(expects_more_, false);
}

void InotifyWatcher::Handle(const inotify_event& event) {
  if ((event.mask & IN_Q_OVERFLOW) != 0) WatchAgain();
  const auto found = watched_.find(event.wd);
  if (found == watched_.end()) return;
  if ((event.mask & IN_IGNORED) != 0) {
    if (found->second.path == runtime_root_) runtime_root_.clear();
    watched_.erase(found);
    return;
  }
  if ((event.mask & IN_ISDIR) == 0 || IsNotAContainer(event.name)) return;
  const bool created = (event.mask & IN_CREATE) != 0;
  const absl::string_view id = cgroups::ContainerIdIn(event.name);
  const std::string path = absl::StrCat(found->second.path, "/", event.name);
  switch (found->second.contents) {
    case Contents::kParentOfRecords:
      if (created && !runtime_root_.empty()) WatchRecords();
      break;
    case Contents::kRecords:
      if (!id.empty()) Add(id, created ? Expect::kListed : Expect::kNotListed);
      break;
    case Contents::kCgroups:
      if (!created && !id.empty()) return Add(id, Expect::kNotRunning);
      if (!created) UnwatchIf([&](const std::string& watched) { return watched == path; });
      WatchCgroups(path, /*is_new=*/true);  // A removed cgroup may be back already.
      break;
  }
}

void InotifyWatcher::Compare(const Inventory& inventory, MonoTime taken_at) {
  const std::string& layers = inventory.layer_filesystem;
  const std::string root = host_.LocalPath(cgroups::ParentOf(layers));
  if (root != runtime_root_ && absl::StartsWith(cgroups::BaseName(layers), "io.containerd.")) {
    runtime_root_ = root;
    WatchRecords();
  }
  // A node that is itself a container may have all its pods below a directory with an ID.
  sees_pods_ = std::ranges::all_of(inventory.pods, [](const Pod& pod) {
    return cgroups::ContainerIdIn(pod.sandbox->pod.cgroup).empty();
  });
  UpdateProblem(
      Problem::kInotify,
      failure_.empty() ? "" : failure_ + ", so each request has to ask the runtime first");
  if (expected_.empty()) return;
  absl::flat_hash_map<absl::string_view, bool> is_running;
  for (const Pod& pod : inventory.pods) {
    is_running[pod.sandbox->id] = pod.sandbox->pod.live;
    for (const auto& container : pod.containers) is_running[container->id] = container->target.live;
  }
  absl::erase_if(expected_, [&](const auto& entry) {
    const auto& [id, expectation] = entry;
    if (expectation.since < taken_at - kExpectationLifetime) return true;
    if (expectation.since > taken_at) return false;
    const auto found = is_running.find(id);
    const bool listed = found != is_running.end();
    switch (expectation.what) {
      case Expect::kListed:
        return listed;
      case Expect::kRunning:
        return listed && found->second;
      case Expect::kNotRunning:
        return !listed || !found->second;
      case Expect::kNotListed:
        return !listed;
    }
    return true;
  });
}

}  // namespace cristat
