#pragma once

#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "agent/base/mutex.h"

namespace cristat::cluster {

// When each of the cluster's namespaces was created. Queries use it to hide the past of an earlier
// namespace of the same name. Any thread may call.
class NamespaceAges {
 public:
  // The callbacks of a kube::Watch.
  void Put(const std::string& name, WallTime created_at, uint64_t list) {
    const MutexLock lock(mutex_);
    namespaces_[name] = {created_at, list};
  }
  void Remove(const std::string& name) {
    const MutexLock lock(mutex_);
    namespaces_.erase(name);
  }
  void RemoveBefore(uint64_t list) {
    const MutexLock lock(mutex_);
    std::erase_if(namespaces_, [list](const auto& entry) { return entry.second.list < list; });
  }
  void SetStale(bool is_stale) {
    const MutexLock lock(mutex_);
    is_stale_ = is_stale;
  }

  // Returns nothing if there is no such namespace. An error is Unavailable.
  absl::StatusOr<std::optional<WallTime>> CreatedAt(const std::string& name) const {
    const MutexLock lock(mutex_);
    if (is_stale_)
      return absl::UnavailableError("this replica cannot watch the cluster's namespaces");
    const auto found = namespaces_.find(name);
    return found == namespaces_.end() ? std::nullopt : std::optional(found->second.created_at);
  }

 private:
  struct Entry {
    WallTime created_at;
    uint64_t list;
  };

  mutable Mutex mutex_;
  std::map<std::string, Entry> namespaces_ ABSL_GUARDED_BY(mutex_);
  bool is_stale_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace cristat::cluster
