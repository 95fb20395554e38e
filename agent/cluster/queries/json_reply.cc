#include "agent/cluster/queries/json_reply.h"

#include "agent/base/json_writer.h"

namespace cristat::cluster {

void WriteJsonReply(const QueryRequest& request, Joined& /*joined*/, std::string& body) {
  body = ObjectJson("cristat.io/v1", request.Kind(), [](JsonWriter&) {});  // STUB
}

}  // namespace cristat::cluster
