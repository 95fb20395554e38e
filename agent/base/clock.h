#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>

namespace cristat {

using Duration = std::chrono::nanoseconds;

// Schedules and rates use this clock, because it never steps.
using MonoTime = std::chrono::steady_clock::time_point;

// Only timestamps use the wall clock.
using UnixNanos = int64_t;

inline constexpr UnixNanos kSecond = 1'000'000'000;
inline constexpr UnixNanos kMinute = 60 * kSecond;

inline MonoTime MonoNow() { return std::chrono::steady_clock::now(); }

inline UnixNanos WallNow() {
  return Duration{std::chrono::system_clock::now().time_since_epoch()}.count();
}

inline Duration ReadClock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

// Returns the CPU time that the calling thread has used.
inline Duration ThreadCpuTime() { return ReadClock(CLOCK_THREAD_CPUTIME_ID); }

// This is one moment on both clocks.
struct Instant {
  UnixNanos wall = 0;
  MonoTime mono;

  static Instant Now() { return {WallNow(), MonoNow()}; }

  // Places an earlier time on the monotonic clock. One that seems later counts as this instant.
  MonoTime MonoTimeOf(UnixNanos earlier) const {
    return mono - Duration(earlier < wall ? wall - earlier : 0);
  }
};

inline double InSeconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

}  // namespace cristat
