#pragma once

#include <functional>
#include <string>
#include <vector>

#include "agent/cluster/ledger/gap_list.h"
#include "agent/cluster/queries/query_request.h"
#include "agent/cluster/store/store.h"

namespace cristat::cluster {

// Some of one node's time of which an answer has nothing, for one cause.
struct MissingTime {
  Spans spans;
  std::string cause;
  bool is_agents_word = false;  // The cause is free text, and may tell which node it is.
  bool is_temporary = false;
  bool may_hide_oom_kill = false;
};

// What is known of who ran on one node.
struct Occupancy {
  std::string node;
  Spans watched;  // The seconds of which `placements` has every pod.
  std::vector<Placement> placements;
  const NodeEntry* stored = nullptr;
  bool can_run_agent = true;
};

// Adds a gap for each selected pod or workload that can have run in the missing time, and one for
// anyone where that is not known. For a query about nodes it adds the time as it is.
void AttributeGaps(const QueryRequest& request, const Occupancy& occupancy,
                   const MissingTime& missing, GapList& gaps);

// Adds a gap that the store has, if it touches what the request selects in `range`.
void AddStoredGap(const QueryRequest& request, TimeRange range, Gap gap, GapList& gaps);

}  // namespace cristat::cluster
