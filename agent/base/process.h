#pragma once

#include <csignal>
#include <cstdint>

// These get the process what it needs from the system. Call them before any thread starts.
namespace cristat {

// Fills standard input, output and error if they are closed, so that no file gets the log. Also
// makes an uncaught exception end the process with one line and status 1.
void PrepareProcess();

// Sets up a process that runs until it is told to stop, and returns the signals that mean so.
sigset_t PrepareToServe();

// Raises the limit on open files as far as it may, and returns it.
uint64_t RaiseDescriptorLimit();

// Ends the process with status 0 soon, whatever its threads do, since one may be stuck in the
// kernel.
void ExitSoon();

}  // namespace cristat
