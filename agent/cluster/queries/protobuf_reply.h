#pragma once

#include <string>

#include "agent/cluster/join/joined.h"
#include "agent/cluster/queries/query_request.h"

namespace cristat::cluster {

// Appends the reply that `kubectl cristat` reads, a query::v1::Reply, to `body`.
void WriteProtobufReply(const QueryRequest& request, Joined& joined, std::string& body);

}  // namespace cristat::cluster
