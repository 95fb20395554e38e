#include "agent/inventory/hints.h"

#include <cerrno>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "cgroups/paths.h"
#include "procfs/file_reader.h"
#include "procfs/inotify.h"

namespace cristat {
namespace {

// Stands for whatever events were lost; any inventory taken afterwards meets it.
constexpr absl::string_view kLostEvents = "";

}  // namespace

absl::string_view ContainerIdIn(absl::string_view name) {
  constexpr size_t kLength = 64;
  size_t run = 0;
  for (size_t i = 0; i < name.size(); ++i) {
    run = absl::ascii_isxdigit(name[i]) ? run + 1 : 0;
    if (run == kLength) return name.substr(i + 1 - kLength, kLength);
  }
  return {};
}

Hints::Hints(const Host& host) : host_(host), inotify_(procfs::OpenInotify()) {
  WatchCgroups(host.layout.Locate(host.layout.primary(), "/").path, /*is_new=*/false);
}

bool Hints::Watch(const std::string& path, bool is_records) {
  const int watch = inotify_add_watch(fd(), path.c_str(), IN_CREATE | IN_DELETE | IN_ONLYDIR);
  if (watch >= 0) watched_[watch] = {path, is_records};
  if (watch < 0 && errno != ENOENT) missed_a_watch_ = true;
  return watch >= 0;
}

// Everything down to the containers, and nothing inside them.
void Hints::WatchCgroups(const std::string& path, bool is_new) {
  const absl::string_view name = cgroups::BaseName(path);
  if (const absl::string_view id = ContainerIdIn(name); !id.empty()) {
    if (is_new && !absl::StrContains(name, "conmon")) Add(id, Expect::kRunning);
  } else if (Watch(path, /*is_records=*/false)) {
    for (const std::string& child : procfs::Subdirectories(path)) {
      WatchCgroups(absl::StrCat(path, "/", child), is_new);
    }
  }
}

// Creating and removing a container touch no cgroup. containerd keeps a folder for each beside its
// snapshots, once it has had a first one.
void Hints::WatchRecords(const std::string& layer_filesystem) {
  if (watches_records_ || layer_filesystem.empty()) return;
  const std::string records =
      absl::StrCat(host_.root, cgroups::ParentOf(layer_filesystem), "/io.containerd.grpc.v1.cri/");
  watches_records_ = Watch(records + "containers", /*is_records=*/true) &&
                     Watch(records + "sandboxes", /*is_records=*/true);
  if (watches_records_) Add(kLostEvents, Expect::kNotListed);
}

void Hints::Add(absl::string_view id, Expect what) {
  expected_[id] = {what, MonoNow()};
  has_news_ = true;
}

bool Hints::Poll() {
  procfs::DrainInotify(inotify_, [this](const inotify_event& event) {
    if ((event.mask & IN_Q_OVERFLOW) != 0) {
      WatchCgroups(host_.layout.Locate(host_.layout.primary(), "/").path, /*is_new=*/false);
      Add(kLostEvents, Expect::kNotListed);
    }
    const auto found = watched_.find(event.wd);
    if (found == watched_.end()) return;
    const bool is_records = found->second.is_records;
    if ((event.mask & IN_IGNORED) != 0) {
      watches_records_ &= !is_records;
      watched_.erase(found);
      return;
    }
    if ((event.mask & IN_ISDIR) == 0) return;
    const bool created = (event.mask & IN_CREATE) != 0;
    const absl::string_view id = ContainerIdIn(event.name);
    const std::string path = absl::StrCat(found->second.path, "/", event.name);
    if (is_records) {
      if (!id.empty()) Add(id, created ? Expect::kListed : Expect::kNotListed);
    } else if (created) {
      WatchCgroups(path, /*is_new=*/true);
    } else if (!id.empty()) {
      Add(id, Expect::kNotRunning);
    } else {
      // The kernel may keep the watch of a removed cgroup for ever.
      absl::erase_if(watched_, [&](const auto& entry) {
        if (entry.second.path != path) return false;
        inotify_rm_watch(fd(), entry.first);
        return true;
      });
      WatchCgroups(path, /*is_new=*/true);  // it may be back already
    }
  });
  return std::exchange(has_news_, false);
}

void Hints::Compare(const Inventory& inventory, MonoTime taken_at, MonoTime expiry) {
  WatchRecords(inventory.layer_filesystem);
  if (expected_.empty()) return;
  absl::flat_hash_map<absl::string_view, bool> is_running;
  for (const Pod& pod : inventory.pods) {
    is_running[pod.sandbox->id] = pod.sandbox->pod.live;
    for (const auto& container : pod.containers) is_running[container->id] = container->target.live;
  }
  absl::erase_if(expected_, [&](const auto& entry) {
    const auto& [id, expectation] = entry;
    if (expectation.since < expiry) return true;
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
