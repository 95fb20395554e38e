#pragma once

#include <string>

#include "agent/cluster/join/joined.h"
#include "agent/cluster/queries/query_request.h"

namespace cristat::cluster {

// Writes the reply for kubectl and browsers, which docs/reference.md describes. `body` grows with
// each step, event or profile, so that the join can stop at its limit.
void WriteJsonReply(const QueryRequest& request, Joined& joined, std::string& body);

}  // namespace cristat::cluster
