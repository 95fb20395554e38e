#pragma once

#include <sys/inotify.h>
#include <unistd.h>

#include "absl/functional/function_ref.h"
#include "procfs/descriptor.h"

namespace cristat::procfs {

inline Descriptor OpenInotify() { return Descriptor(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)); }

// Visits the queued events. Never blocks.
inline void DrainInotify(const Descriptor& inotify,
                         absl::FunctionRef<void(const inotify_event&)> visit) {
  alignas(inotify_event) char batch[4096];
  ssize_t size = 0;
  while ((size = read(inotify.get(), batch, sizeof batch)) > 0) {
    for (const char* at = batch; at < batch + size;) {
      const auto& event = *reinterpret_cast<const inotify_event*>(at);
      visit(event);
      at += sizeof event + event.len;
    }
  }
}

}  // namespace cristat::procfs
