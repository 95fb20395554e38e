#include "agent/node/sampling/known_pods.h"

#include "absl/container/flat_hash_set.h"

namespace cristat {
namespace {

// By then the runtime has told of a pod's last exit, and a source that lagged has caught up.
constexpr Duration kKeptAfterEnd = 1min;

}  // namespace

void KnownPods::Take(PodUpdate update, MonoTime now) {
  const MutexLock lock(mutex_);
  for (auto& [key, entry] : pods_) {
    if (update.is_whole && !entry.ended_at) entry.ended_at = now;
  }
  bool has_changed = false;
  for (PodFacts& facts : update.pods) {
    if (!facts.has_ended) {
      Entry& entry = pods_[facts.spec.Key()];
      entry.ended_at.reset();
      has_changed |= Merge(std::move(facts), entry);
    } else if (const auto found = pods_.find(facts.spec.Key()); found != pods_.end()) {
      found->second.ended_at = now;
    }
  }
  has_changed |= ForgetEnded(now);
  if (!has_changed) return;
  PodSpecs specs;
  for (const auto& [key, entry] : pods_) specs.pods.push_back(entry.spec);
  store_.Publish(&Frame::pod_specs, {std::move(specs), WallNow()});
}

bool KnownPods::Merge(PodFacts facts, Entry& entry) {
  const bool is_newer = facts.version >= entry.version;
  const bool has_newer_workload = facts.controller_uid == entry.controller_uid &&
                                          facts.controller_version != entry.controller_version
                                      ? facts.controller_version > entry.controller_version
                                      : is_newer;
  const PodSpec& known = entry.spec ? *entry.spec : facts.spec;
  PodSpec merged = is_newer ? facts.spec : known;
  merged.workload = (has_newer_workload ? facts.spec : known).workload;
  if (merged.namespace_uid.empty()) {
    merged.namespace_uid = (is_newer ? known : facts.spec).namespace_uid;
  }
  if (is_newer) entry.version = facts.version;
  if (has_newer_workload) {
    entry.controller_uid = std::move(facts.controller_uid);
    entry.controller_version = facts.controller_version;
  }
  if (entry.spec && *entry.spec == merged) return false;
  entry.spec = std::make_shared<PodSpec>(std::move(merged));
  return true;
}

// A pod that was deleted by force can run on for long, and is still its tenant's.
bool KnownPods::ForgetEnded(MonoTime now) {
  const std::shared_ptr<const Inventory> inventory = store_.Latest()->inventory;
  absl::flat_hash_set<absl::string_view> present;
  for (const Pod& pod : inventory->pods) present.insert(pod.sandbox->uid);
  return std::erase_if(pods_, [&](const auto& pod) {
           const Entry& entry = pod.second;
           return entry.ended_at && now - *entry.ended_at > kKeptAfterEnd &&
                  !present.contains(entry.spec->uid);
         }) > 0;
}

}  // namespace cristat
