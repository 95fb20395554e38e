#pragma once

#include <cstddef>

namespace cristat {

// Starts loading an object into the CPU's cache. The pods evict cristat's data between its sweeps,
// and many loads at once take hardly longer than one.
//
// Measured on 110 pods of services: saves about 1 of the agent's 11 millicores.
inline void Prefetch(const void* memory, size_t size) {
  constexpr size_t kCacheLine = 64;
  for (size_t offset = 0; offset < size; offset += kCacheLine) {
    __builtin_prefetch(static_cast<const char*>(memory) + offset);
    asm volatile("");  // GCC would remove a function that only prefetches, as one without effect.
  }
}

template <typename T>
void Prefetch(const T& object) {
  Prefetch(&object, sizeof object);
}

template <typename Array>
void PrefetchAll(const Array& array) {
  Prefetch(static_cast<const void*>(array.data()),
           array.size() * sizeof(typename Array::value_type));
}

}  // namespace cristat
