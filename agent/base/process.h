#pragma once

#include <csignal>
#include <cstdint>

// Signals, limits and the exit of the whole process. Call those that prepare before any thread
// starts.
namespace cristat {

// Fills standard input, output and error if they are closed, so that no file gets the log. Also
// makes an uncaught exception end the process with one line and status 1.
void PrepareProcess();

// Sets up a server's signals and malloc. Blocks SIGTERM and SIGINT, and returns them for
// sigtimedwait.
sigset_t PrepareToServe();

// Gives the kernel the free pages inside the heap, which glibc keeps. Any thread may call it.
void ReturnFreeMemory();

// Raises the limit on open files as far as it may, and returns it.
uint64_t RaiseDescriptorLimit();

// Ends the process with status 0 soon, whatever its threads do, since one may be stuck in the
// kernel.
void ExitSoon();

}  // namespace cristat
