#pragma once

#include <string>

#include "agent/history/backup.h"

// Makes a backup smaller. An agent does that for its answer, and the server for its store.
//
// Namespaces share the room equally, and what one leaves goes to the others. One that is over its
// share loses its normal exits, then its other warnings, then its profiles and last its OOM kills,
// the oldest of each first. The time of what is dropped moves from the spans to the losses.
namespace cristat {

// Changes the backup until it packs into `max_bytes`, and returns it packed, for query::Unpack and
// Decode. Before it drops anything it rounds CPU use up, takes details from old events, and merges
// up to eight days. Profiles of the same key and day are always merged.
std::string FitBackup(Backup& backup, size_t max_bytes);

// Drops events until at most `count` are left.
void LimitEvents(Backup& backup, size_t count);

// Merges days until at most `count` profiles are left, and drops those that are still too many.
void LimitProfiles(Backup& backup, size_t count);

}  // namespace cristat
