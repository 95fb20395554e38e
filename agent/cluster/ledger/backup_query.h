#pragma once

#include <memory>
#include <optional>

#include "agent/cluster/agents/agents.h"
#include "agent/cluster/ledger/held_backup.h"

namespace cristat::cluster {

// One BACKUP query to one agent. The push server's thread only appends the answer's parts, and the
// ledger's thread polls for the end.
class BackupQuery {
 public:
  // Sends the query.
  BackupQuery(Agents& agents, std::shared_ptr<Node> node, TimeRange range, Duration clock_offset,
              size_t max_bytes, MonoTime now);

  // Returns whether the answer has come, or never will.
  bool IsDone(MonoTime now) const;

  // Call once. Cancels the query if it is still running.
  absl::StatusOr<BackupPiece> Finish();

 private:
  struct Answer;

  Agents& agents_;
  const std::shared_ptr<Node> node_;
  const uint64_t id_;
  const MonoTime deadline_;
  const std::shared_ptr<Answer> answer_;
  query::v1::Query query_;
};

}  // namespace cristat::cluster
