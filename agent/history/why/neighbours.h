#pragma once

#include "agent/history/why/inquiry.h"

namespace cristat::why {

// What the pods of a node share.
enum class Shared : uint8_t { kCpu, kMemory, kIo, kStorage };

enum class Taker : uint8_t { kUnknown, kItself, kOther };

// Finds out who took most of the resource on the incident's node during the range. For kOther it
// sets the root cause, the evidence and the advice, and tells only what the user may see. For a
// kill or an eviction, the node is known to have been short.
Taker BlameNeighbour(Shared resource, TimeRange range, Inquiry& inquiry, Incident& incident);

}  // namespace cristat::why
