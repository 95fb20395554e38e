#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <optional>
#include <string>

#include "agent/base/clock.h"
#include "agent/kube/reviews.h"

namespace cristat::kube {

// An LRU cache in which each verdict expires after a fixed time. Not thread-safe.
class VerdictCache {
 public:
  VerdictCache(size_t capacity, Duration lifetime) : capacity_(capacity), lifetime_(lifetime) {}

  std::optional<Verdict> Find(const std::string& key, MonoTime now) {
    const auto found = index_.find(key);
    if (found == index_.end() || now >= found->second->expiry) return std::nullopt;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->verdict;
  }

  void Insert(const std::string& key, const Verdict& verdict, MonoTime now) {
    if (const auto old = index_.find(key); old != index_.end()) entries_.erase(old->second);
    entries_.push_front({key, verdict, now + lifetime_});
    index_[key] = entries_.begin();
    if (entries_.size() <= capacity_) return;
    index_.erase(entries_.back().key);
    entries_.pop_back();
  }

 private:
  struct Entry {
    std::string key;
    Verdict verdict;
    MonoTime expiry;
  };

  const size_t capacity_;
  const Duration lifetime_;
  std::list<Entry> entries_;  // The one used last comes first.
  std::map<std::string, std::list<Entry>::iterator> index_;
};

}  // namespace cristat::kube
