#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "agent/cluster/agents/agents.h"
#include "agent/cluster/cluster.h"
#include "agent/cluster/health.h"
#include "proto/query.pb.h"

namespace cristat::cluster {

// Copies the nodes' five-minute summaries, and the seconds around each warning, into a folder that
// outlives them. Has threads of its own, so a slow volume holds up nothing else.
class Archive {
 public:
  // What the archive has of one node, in the form of its agent's answer to the same query.
  struct NodeAnswer {
    std::string node;
    std::string packed;  // For query::Unpack. Its pods were admitted when they were written.
  };
  struct Answers {
    std::vector<NodeAnswer> nodes;
    std::optional<WallTime> archived_since;
  };

  // With an empty `folder` it keeps nothing, and has nothing.
  Archive(const std::string& /*folder*/, const Cluster&, ServerHealth&) {}  // STUB

  // `agents` must last until Stop has returned.
  void Start(Agents&) {}  // STUB
  void Stop() {}          // STUB

  // Answers a query for HISTORY, for `node` or else all nodes, less the seconds that `known` has
  // for each. Calls `done` once, on any thread, within the query's timeout.
  void Ask(query::v1::Query, std::string /*node*/, std::map<std::string, Spans> /*known*/,
           const std::function<void(absl::StatusOr<Answers>)>& done) {
    done(Answers());
  }  // STUB
};

}  // namespace cristat::cluster
