#include "agent/kube/verdict_cache.h"

namespace cristat::kube {

std::optional<Verdict> VerdictCache::Find(const std::string& key, MonoTime now) {
  const auto found = index_.find(key);
  if (found == index_.end() || now >= found->second->expiry) return std::nullopt;
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->verdict;
}

void VerdictCache::Insert(const std::string& key, const Verdict& verdict, MonoTime now) {
  if (const auto old = index_.find(key); old != index_.end()) entries_.erase(old->second);
  entries_.push_front({key, verdict, now + lifetime_});
  index_[key] = entries_.begin();
  if (entries_.size() <= capacity_) return;
  index_.erase(entries_.back().key);
  entries_.pop_back();
}

}  // namespace cristat::kube
