#pragma once

#include <functional>
#include <future>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "agent/cluster/agents/agents.h"
#include "agent/cluster/archive/answers.h"
#include "agent/cluster/archive/limits.h"
#include "agent/cluster/cluster.h"
#include "agent/cluster/health.h"
#include "proto/query.pb.h"

namespace cristat::cluster {

// Copies the nodes' five-minute summaries, and the seconds around each warning, into a folder that
// outlives them. Has threads of its own, so a slow volume holds up nothing else. The
// Puller fetches, the FileWriter stores, the ReadQueue answers, and all share the Catalog.
class Archive {
 public:
  using NodeAnswer = archive::NodeAnswer;
  using Answers = archive::Answers;

  // With an empty `folder` it keeps nothing, and has nothing.
  Archive(const std::string& folder, const Cluster& cluster, ServerHealth& health,
          ArchiveLimits limits = {});
  Archive(const Archive&) = delete;
  ~Archive() { Stop(); }

  // `agents` must last until Stop has returned.
  void Start(Agents& agents);

  // Writes what it has fetched, but waits for the volume no longer than a second.
  void Stop();

  // Answers a query for HISTORY, for `node` or else all nodes, less the seconds that `known` has
  // for each. Calls `done` once, on any thread, within the query's timeout, and at once if the
  // archive has nothing to add. `done` must not block. Any thread may call.
  void Ask(query::v1::Query query, std::string node, std::map<std::string, Spans> known,
           const std::function<void(absl::StatusOr<Answers>)>& done);

  // Returns the earliest time that it has. Never waits for the volume.
  std::optional<WallTime> ArchivedSince() const;

 private:
  // All that the threads on the volume use. One that hangs is left behind, and keeps this alive.
  struct Shared;

  void StartOnVolume(const char* name, std::function<void(Shared&)> work);
  void Pull(Agents& agents);

  const Cluster& cluster_;
  ServerHealth& health_;
  const ArchiveLimits limits_;
  const std::shared_ptr<Shared> shared_;  // Null without a folder.
  std::thread puller_;
  std::vector<std::pair<std::thread, std::future<void>>> volume_threads_;
};

}  // namespace cristat::cluster
