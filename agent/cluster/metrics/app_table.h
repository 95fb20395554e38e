#pragma once

#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "agent/base/mutex.h"
#include "agent/model/usage.h"
#include "proto/push.pb.h"

namespace cristat::cluster {

// The applications' metrics that one node's agents have pushed. Any thread may call.
class AppTable {
 public:
  // `layout` is the one that the report is about.
  void Take(const push::v1::Report& report, const UsageLayout& layout, MonoTime now);
  void ForgetExpired(MonoTime now);

  // Returns null if the agent has not told of the pod.
  std::shared_ptr<const AppUsage> Find(absl::string_view namespace_name, absl::string_view name,
                                       absl::string_view uid) const;

 private:
  struct Entry {
    std::shared_ptr<const AppUsage> usage;
    MonoTime expires_at;
    size_t bytes = 0;
  };

  mutable Mutex mutex_;
  absl::flat_hash_map<std::string, Entry> pods_ ABSL_GUARDED_BY(mutex_);  // By push::AppKey.
  size_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace cristat::cluster
