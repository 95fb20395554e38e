#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "absl/strings/str_cat.h"

// The upper half of a query's ID is a hash of its user's name, and the same on every replica. So an
// agent can share its limits among users without learning who they are.
namespace cristat::push {

inline uint64_t MakeQueryId(const std::string& user, uint32_t sequence) {
  const uint64_t user_hash = std::hash<std::string>()(user) % UINT32_MAX + 1;
  return user_hash << 32 | sequence;
}

// Returns a name for FairShare.
inline std::string UserOfQuery(uint64_t id) { return absl::StrCat(id >> 32); }

}  // namespace cristat::push
