#include "agent/kube/verdict_cache.h"

namespace cristat::kube {

std::optional<Verdict> VerdictCache::Find(const std::string& key, MonoTime now) {
  const auto found = index_.find(key);
  if (found == index_.end() || now >= found->second->expiry) return std::nullopt;
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->verdict;
}

void VerdictCache::Insert(const std::string& key, const Verdict& verdict, MonoTime now) {
  Erase(key);
  entries_.push_front({key, verdict, now + lifetime_});
  index_[key] = entries_.begin();
  if (entries_.size() > capacity_) Erase(entries_.back().key);
}

void VerdictCache::Erase(const std::string& key) {
  const auto found = index_.find(key);
  if (found == index_.end()) return;
  entries_.erase(found->second);
  index_.erase(found);
}

}  // namespace cristat::kube
