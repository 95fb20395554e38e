#pragma once

#include <array>
#include <functional>
#include <memory>

#include "agent/cluster/agents/agents.h"
#include "agent/cluster/archive/archive.h"
#include "agent/cluster/health.h"
#include "agent/cluster/ledger/ledger.h"
#include "agent/cluster/queries/query_fan_out.h"
#include "agent/net/handler_pool.h"
#include "agent/net/io_thread.h"

namespace cristat::cluster {

// Answers the requests to cristat's own API group, by asking the agents and joining their answers.
// One thread of its own asks and three more join, so no thread that serves an autoscaler ever waits
// for a node or a join, and the live view waits for no long range.
class Queries {
 public:
  Queries(const Cluster& cluster, const Ledger& ledger, Archive& archive, ServerHealth& health)
      : cluster_(cluster), ledger_(ledger), archive_(archive), health_(health) {}
  // NOLINTNEXTLINE(bugprone-exception-escape): Stop throws only once memory has run out.
  ~Queries() { Stop(); }

  // `agents` must last until Stop has returned.
  void Start(Agents& agents);

  // Ends all queries with a refusal, and refuses all later ones.
  void Stop();

  // Any thread may call. Unless it refuses at once, it returns a deferred response.
  net::Response Answer(const ApiRequest& request, const net::Request& http);

  // Runs a query that needs no further check. Any thread may call, and any may call `respond`.
  using Respond = std::function<void(net::Response)>;
  void Run(QueryRequest request, const net::Request& http, Respond respond);

 private:
  struct Caller;
  struct RunningQuery;
  using Running = std::shared_ptr<RunningQuery>;

  void Begin(QueryRequest request, const net::Request& http, Respond respond);
  void Ask(QueryRequest request, const std::shared_ptr<Caller>& caller);
  void Advance(const Running& running);
  void HandOver(const Running& running);
  void AskArchive(const Running& running);
  void Finish(const Running& running);
  void End(const Running& running);
  void End(const Running& running, net::Response response);

  // Has the thread that asks call `task`, unless the query has ended by then.
  void Resume(std::weak_ptr<RunningQuery> weak, std::function<void(const Running&)> task);

  const Cluster& cluster_;
  const Ledger& ledger_;
  Archive& archive_;
  ServerHealth& health_;
  Agents* agents_ = nullptr;
  QueryLimiter limiter_;
  boost::asio::io_context io_{1};
  // The threads that join: for the present, for short ranges and for long ones.
  std::array<std::optional<net::HandlerPool>, 3> lanes_;
  absl::flat_hash_set<Running> running_;
  uint32_t sequence_ = 0;
  std::optional<net::IoThread> thread_;

  Mutex mutex_;
  bool is_stopped_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace cristat::cluster
