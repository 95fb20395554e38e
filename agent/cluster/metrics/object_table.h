#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "agent/base/mutex.h"

namespace cristat::cluster {

// What the server keeps of the namespaced objects of one kind. Any thread may call.
template <typename Object>
class ObjectTable {
 public:
  using Name = std::pair<std::string, std::string>;  // Its namespace first.

  // Without an object, it forgets the name. `list` is the number of the kube::Watch's list.
  void Put(Name name, std::optional<Object> object, uint64_t list = 0) {
    const MutexLock lock(mutex_);
    if (!object) return static_cast<void>(objects_.erase(name));
    objects_[std::move(name)] = {std::make_shared<const Object>(*std::move(object)), list};
  }

  void RemoveBefore(uint64_t list) {
    const MutexLock lock(mutex_);
    absl::erase_if(objects_, [list](const auto& entry) { return entry.second.list < list; });
  }

  // Returns null if there is none.
  std::shared_ptr<const Object> Find(const Name& name) const {
    const MutexLock lock(mutex_);
    const auto found = objects_.find(name);
    return found == objects_.end() ? nullptr : found->second.object;
  }

  // An empty namespace selects all.
  std::vector<std::shared_ptr<const Object>> In(const std::string& namespace_name) const {
    const MutexLock lock(mutex_);
    std::vector<std::shared_ptr<const Object>> found;
    for (auto entry = objects_.lower_bound(Name(namespace_name, ""));
         entry != objects_.end() &&
         (namespace_name.empty() || entry->first.first == namespace_name);
         ++entry) {
      found.push_back(entry->second.object);
    }
    return found;
  }

  std::atomic<bool> is_current = false;  // Otherwise objects may be missing.

 private:
  struct Entry {
    std::shared_ptr<const Object> object;
    uint64_t list = 0;
  };

  mutable Mutex mutex_;
  absl::btree_map<Name, Entry> objects_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cristat::cluster
