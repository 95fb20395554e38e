// For LD_PRELOAD: puts std::chrono::system_clock, cristat's only wall clock, OFFSET_SECONDS ahead.
// libfaketime would also move the deadlines that gRPC hands to the kernel, whose clock stays right,
// and each of those waits would then last longer by the offset.
#include <time.h>

long long SystemClockNow(void) __asm__("_ZNSt6chrono3_V212system_clock3nowEv");

long long SystemClockNow(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return (now.tv_sec + OFFSET_SECONDS) * 1000000000LL + now.tv_nsec;
}
