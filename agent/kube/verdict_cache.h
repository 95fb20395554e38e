#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <optional>
#include <string>

#include "agent/kube/review_limits.h"
#include "agent/kube/reviews.h"

namespace cristat::kube {

// An LRU cache in which each verdict expires after a fixed time. Not thread-safe.
class VerdictCache {
 public:
  VerdictCache(size_t capacity, Duration lifetime) : capacity_(capacity), lifetime_(lifetime) {}

  std::optional<Verdict> Find(const std::string& key, MonoTime now);
  void Insert(const std::string& key, const Verdict& verdict, MonoTime now);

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
