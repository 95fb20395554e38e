#include "agent/cluster/queries/queries.h"

#include <boost/asio/post.hpp>

#include "agent/cluster/metrics/absence_check.h"
#include "agent/cluster/metrics/wire.h"
#include "agent/history/wire/query_id.h"

namespace cristat::cluster {
namespace {

net::Response Stopping() { return Failure(503, "this replica is stopping"); }

}  // namespace

struct Queries::RunningQuery {
  uint64_t id;
  std::string query;
  QueryFanOut fan_out;
  Respond respond;
  std::shared_ptr<std::atomic<bool>> is_abandoned;
};

void Queries::Start(Agents& agents) {
  agents_ = &agents;
  thread_.emplace("queries", io_);
}

void Queries::Stop() {
  {
    const MutexLock lock(mutex_);
    is_stopped_ = true;
  }
  thread_.reset();
  io_.restart();
  io_.poll();  // Begins the queries that were still queued, so that they too get a response.
  for (const auto& running : std::exchange(running_, {})) running->respond(Stopping());
}

net::Response Queries::Answer(const ApiRequest& request, const net::Request& http) {
  absl::StatusOr<QueryRequest> parsed = QueryRequest::Parse(request, http.query, WallNow());
  if (!parsed.ok()) return QueryRefusal(parsed.status());
  if (!parsed->IsAboutPresent() && !request.namespace_name.empty() && !http.is_allowed_everywhere) {
    const auto identity = cluster_.directory.FindNamespace(request.namespace_name);
    if (!identity.ok()) return Failure(identity.status());
    parsed->HideEarlierNamespace(*identity ? std::optional((*identity)->created_at) : std::nullopt);
    if (*identity) parsed->query.set_namespace_uid((*identity)->uid);
  }
  return {.defer = [this, parsed = *std::move(parsed), http](Respond respond) {
    const MutexLock lock(mutex_);
    if (is_stopped_) return respond(Stopping());
    boost::asio::post(io_, [this, parsed, http, respond = std::move(respond)]() mutable {
      Begin(parsed, http, [this, respond = std::move(respond)](net::Response response) {
        health_.CountQuery(response.status);
        respond(std::move(response));
      });
    });
  }};
}

void Queries::Begin(const QueryRequest& request, const net::Request& http, Respond respond) {
  // The user pays first, because finding the nodes of a large cluster takes a while.
  const auto ticket = limiter_.Admit(http.user, MonoNow());
  if (!ticket.ok()) return respond(QueryRefusal(ticket.status()));
  const absl::StatusOr<NodesByName> nodes = NodesToAsk(request, cluster_);
  const absl::Status status =
      nodes.ok() ? limiter_.Spend(http.user, nodes->size(), MonoNow()) : nodes.status();
  if (!status.ok()) return respond(QueryRefusal(status));
  const absl::Status known = AbsenceCheck(cluster_, MonoNow()).status();
  if (nodes->empty() && !known.ok()) return respond(Failure(known));
  const auto running = std::make_shared<RunningQuery>(
      RunningQuery{push::MakeQueryId(http.user, ++sequence_), request.query.SerializeAsString(),
                   QueryFanOut(request, *nodes, *ticket, Instant::Now()), std::move(respond),
                   http.is_abandoned});
  running_.insert(running);
  Advance(running);
}

void Queries::Advance(const std::shared_ptr<RunningQuery>& running) {
  const std::weak_ptr<RunningQuery> weak = running;
  if (auto due = running->fan_out.Tick(MonoNow()); !due.empty()) {
    agents_->Ask(std::move(due), running->id, running->query,
                 [this, weak](const Node* node, auto part) {
                   boost::asio::post(io_, [this, weak, node, part = std::move(part)]() mutable {
                     const std::shared_ptr<RunningQuery> asking = weak.lock();
                     if (!asking) return;
                     asking->fan_out.Take(node, std::move(part));
                     EndIfDone(asking);
                   });
                 });
  }
  net::RunAfter(io_, 250ms, [this, weak] {
    if (const std::shared_ptr<RunningQuery> still_running = weak.lock()) Advance(still_running);
  });
  EndIfDone(running);
}

void Queries::EndIfDone(const std::shared_ptr<RunningQuery>& running) {
  const bool is_abandoned = running->is_abandoned && *running->is_abandoned;
  if (!running->fan_out.IsDone() && !is_abandoned) return;
  if (auto nodes = running->fan_out.Unfinished(); !nodes.empty()) {
    agents_->Cancel(std::move(nodes), running->id);
  }
  // 499 is nginx's status for a client that has gone. Only cristat_apiserver_queries_total shows
  // it.
  running->respond(is_abandoned ? Failure(499, "the client has gone") : running->fan_out.Finish());
  running_.erase(running);
}

}  // namespace cristat::cluster
