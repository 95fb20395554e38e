#pragma once

#include "agent/cluster/store/contents.h"

namespace cristat::cluster::store {

// Returns that part of the ledger, as the contents have it, less what has expired. Its entries
// weigh at most `max_weight` unless those of live nodes alone weigh more, and the backups that it
// holds for silent nodes take at most `max_held_bytes`.
//
// The oldest departed nodes first give their tenancies to the nameless entries, and later lose
// their own entries.
Object MakeLedgerPart(size_t index, const Contents& contents, WallTime now, size_t max_weight,
                      size_t max_held_bytes);

}  // namespace cristat::cluster::store
