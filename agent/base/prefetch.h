#pragma once

#include <cstddef>

namespace cristat {

// Starts loading an object into the CPU's cache. cristat works in short bursts, between which the
// pods push its data out, and many loads at once take hardly longer than one.
template <typename T>
void Prefetch(const T& object) {
  constexpr size_t kCacheLine = 64;
  for (size_t offset = 0; offset < sizeof(T); offset += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<const char*>(&object) + offset);
  }
}

}  // namespace cristat
