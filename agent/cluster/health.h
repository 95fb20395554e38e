#pragma once

#include <atomic>
#include <map>
#include <string>
#include <vector>

#include "agent/base/clock.h"
#include "agent/base/mutex.h"
#include "agent/model/health.h"

namespace cristat::cluster {

// How many nodes have usage, and from where. UsageCoverage counts them each second.
struct NodeCounts {
  size_t from_agents = 0;
  size_t from_kubelets = 0;
  size_t without_usage = 0;  // Ready nodes only.
  size_t pods = 0;
  Duration oldest_push{};  // The longest silence of an agent whose usage is still served.

  // Ready nodes that have no agent, and whose last scrape has failed.
  std::vector<std::string> failing_nodes;
  std::string scrape_failure;  // The first of those failures, for the log and the agents.

  Duration spread{};                    // The agents connect at random times within this.
  std::map<std::string, bool> watches;  // Whether the watch of each resource works.
};

// The server's own state and counters, for its probes and its /metrics. Any thread may call.
class ServerHealth {
 public:
  NodeCounts node_counts() const;
  void SetNodeCounts(NodeCounts node_counts);
  void CountRequest(unsigned status, Duration took);
  void CountQuery(unsigned status);

  // Overwrites `text` with the server's /metrics.
  void WriteMetrics(const OwnUsage& own, std::string& text) const;

  std::atomic<bool> knows_client_cas = false;
  std::atomic<bool> is_ready = false;  // Never becomes false again.
  std::atomic<bool> is_stopping = false;
  std::atomic<uint64_t> streams = 0;
  std::atomic<uint64_t> reports = 0;
  std::atomic<uint64_t> refused_streams = 0;
  std::atomic<uint64_t> scrapes = 0;
  std::atomic<uint64_t> failed_scrapes = 0;
  std::atomic<uint64_t> prioritized_pods = 0;
  std::atomic<uint64_t> held_backups = 0;
  std::atomic<uint64_t> held_backup_bytes = 0;
  std::atomic<uint64_t> backup_pulls = 0;
  std::atomic<uint64_t> failed_backup_pulls = 0;
  std::atomic<uint64_t> store_bytes = 0;
  std::atomic<uint64_t> store_writes = 0;
  std::atomic<uint64_t> failed_store_writes = 0;
  std::atomic<uint64_t> archive_bytes = 0;
  std::atomic<uint64_t> failed_archive_writes = 0;

 private:
  mutable Mutex mutex_;
  NodeCounts node_counts_ ABSL_GUARDED_BY(mutex_);
  std::map<unsigned, uint64_t> requests_ ABSL_GUARDED_BY(mutex_) = {{200, 0}};
  std::map<unsigned, uint64_t> queries_ ABSL_GUARDED_BY(mutex_) = {{200, 0}};
  Duration request_time_ ABSL_GUARDED_BY(mutex_){};
};

}  // namespace cristat::cluster
