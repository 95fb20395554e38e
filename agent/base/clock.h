#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <ctime>

namespace cristat {

using namespace std::chrono_literals;

// A length of time. Like an int, it needs an initializer.
using Duration = std::chrono::nanoseconds;

// Schedules and rates use this clock, because it never steps.
using MonoTime = std::chrono::steady_clock::time_point;

// A point on the wall clock, which can step. Only timestamps use it.
using WallTime = std::chrono::sys_time<Duration>;

// The start of 1970, and the value of a WallTime that was never set. Stands for "unknown".
inline constexpr WallTime kEpoch{};

inline MonoTime MonoNow() { return std::chrono::steady_clock::now(); }
inline WallTime WallNow() { return std::chrono::system_clock::now(); }

constexpr WallTime FromUnixNanos(int64_t nanos) { return WallTime(Duration(nanos)); }
constexpr int64_t ToUnixNanos(WallTime time) { return time.time_since_epoch().count(); }

// Clamps to the years 1970 to 2200, so that no number from a file or a peer can overflow later.
constexpr WallTime FromUnixSeconds(int64_t seconds) {
  return WallTime(std::chrono::seconds(std::clamp<int64_t>(seconds, 0, 7'258'118'400)));
}
constexpr int64_t ToUnixSeconds(WallTime time) { return time.time_since_epoch() / 1s; }

// Rounds toward the epoch, to a whole number of steps after it.
constexpr WallTime Floor(WallTime time, Duration step) {
  return time - time.time_since_epoch() % step;
}

inline Duration ReadClock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

// Returns the CPU time that the calling thread has used.
inline Duration ThreadCpuTime() { return ReadClock(CLOCK_THREAD_CPUTIME_ID); }

// One point in time, as both clocks show it.
struct Instant {
  WallTime wall;
  MonoTime mono;

  static Instant Now() { return {WallNow(), MonoNow()}; }

  // Places an earlier time on the monotonic clock. One that seems later counts as this instant.
  MonoTime MonoTimeOf(WallTime earlier) const {
    return mono - (earlier < wall ? wall - earlier : 0s);
  }
};

inline double InSeconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

}  // namespace cristat
