#pragma once

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>

#include "agent/base/clock.h"
#include "agent/base/descriptor.h"

namespace cristat {

// An eventfd, by which any thread can wake one that waits in poll().
class Wakeup {
 public:
  void Signal() { eventfd_write(event_.get(), 1); }

  // Returns once Signal was called, `fd` is readable (-1 for none), or at the latest at `deadline`.
  void Wait(int fd, MonoTime deadline) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(
        std::clamp<Duration>(deadline - MonoNow(), Duration(0), 24h));
    std::array<pollfd, 2> fds = {{{event_.get(), POLLIN}, {fd, POLLIN}}};
    poll(fds.data(), fds.size(), static_cast<int>(left.count()));
    eventfd_t signals = 0;
    if (fds[0].revents != 0) eventfd_read(event_.get(), &signals);
  }

 private:
  Descriptor event_{eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
};

}  // namespace cristat
