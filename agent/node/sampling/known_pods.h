#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>

#include "agent/base/mutex.h"
#include "agent/node/sampling/store.h"

namespace cristat {

// Joins what the server's replicas and the agent's own watch say of the node's pods, and publishes
// that as Frame::pod_specs. The newest word on each pod holds, whoever gave it, so a source that
// lags or goes away changes nothing. Any thread may call.
class KnownPods {
 public:
  explicit KnownPods(Store& store) : store_(store) {}

  void Take(PodUpdate update, MonoTime now);

 private:
  struct Entry {
    std::shared_ptr<const PodSpec> spec;
    uint64_t version = 0;
    std::string controller_uid;
    uint64_t controller_version = 0;
    std::optional<MonoTime> ended_at;
  };

  // Both return whether the specs have changed.
  static bool Merge(PodFacts facts, Entry& entry);
  bool ForgetEnded(MonoTime now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Store& store_;
  Mutex mutex_;
  // By PodIdentity::Key.
  std::map<std::tuple<std::string, std::string, std::string>, Entry, std::less<>> pods_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace cristat
