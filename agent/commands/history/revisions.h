#pragma once

#include <ostream>

#include "agent/commands/history/history.h"
#include "agent/commands/sources/past.h"

namespace cristat::history {

// Prints `history --fold revision`. Fails with NotFound if no selected pod has a revision.
absl::Status PrintRevisions(const Past& past, HistoryQuery query, Duration start_up, bool as_json,
                            std::ostream& out);

}  // namespace cristat::history
