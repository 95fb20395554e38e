#pragma once

#include <cstddef>

namespace cristat {

// Starts loading an object into the CPU's cache. The pods evict cristat's data between its sweeps,
// and many loads at once take hardly longer than one.
//
// Measured on 110 busy pods: saves 0.3 of the agent's 14 millicores, in the CPU and memory sweeps.
template <typename T>
void Prefetch(const T& object) {
  constexpr size_t kCacheLine = 64;
  for (size_t offset = 0; offset < sizeof(T); offset += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<const char*>(&object) + offset);
  }
}

}  // namespace cristat
