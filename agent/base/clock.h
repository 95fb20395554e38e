#pragma once

#include <chrono>
#include <cstdint>

namespace cristat {

using Duration = std::chrono::nanoseconds;

// For schedules and rates: it does not step.
using MonoTime = std::chrono::steady_clock::time_point;

// For timestamps in replies, and nothing else.
using UnixNanos = int64_t;

inline MonoTime MonoNow() { return std::chrono::steady_clock::now(); }

inline UnixNanos WallNow() {
  return Duration{std::chrono::system_clock::now().time_since_epoch()}.count();
}

// One moment on both clocks.
struct Instant {
  UnixNanos wall = 0;
  MonoTime mono;

  static Instant Now() { return {WallNow(), MonoNow()}; }
};

inline double InSeconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

}  // namespace cristat
