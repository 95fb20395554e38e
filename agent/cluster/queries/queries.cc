#include "agent/cluster/queries/queries.h"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <boost/asio/post.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/base/version.h"
#include "agent/cluster/join/join.h"
#include "agent/cluster/metrics/absence_check.h"
#include "agent/cluster/metrics/wire.h"
#include "agent/cluster/queries/json_reply.h"
#include "agent/cluster/queries/protobuf_reply.h"
#include "agent/history/wire/query_id.h"
#include "agent/history/wire/query_limits.h"

namespace cristat::cluster {
namespace {

using query::v1::Query;

// A join may go on for this long after the last node has been given up.
constexpr Duration kJoinTime = 5s;

// How often the nodes are asked at most, if their answers do not fit together.
constexpr int kMaxAttempts = 3;

// Each thread that joins yields to those that serve the autoscalers. A nice value of 5 gives it a
// third of their share of a busy core, and 10 a tenth.
constexpr struct {
  const char* name;
  int nice;
} kLanes[] = {{"join-present", 5}, {"join-short", 5}, {"join-long", 10}};

net::Response Stopping() { return Failure(503, "this replica is stopping"); }

net::Response QueryRefusal(const absl::Status& status) {
  if (!absl::IsOutOfRange(status)) return Failure(status);
  return Failure(413, absl::StrCat(status.message(),
                                   ", so ask for fewer pods, a shorter range or another step"));
}

// The plugin of 0.2.0 would take any JSON for an empty answer. It sends no Accept header.
bool IsOfOtherVersion(absl::string_view accept) {
  return accept.empty() || (absl::StrContains(accept, "application/vnd.cristat.") &&
                            !absl::StrContains(accept, query::kReplyMediaType));
}

uint32_t TimeLeftMs(MonoTime deadline) {
  return std::max<int64_t>((deadline - MonoNow()) / 1ms, 1);
}

// Returns what each node may send of the sums for a fold, of 8 MiB for all. Few of a large
// cluster's nodes have pods of one namespace.
uint32_t SumBytesOfNode(const QueryRequest& request, size_t nodes) {
  const size_t senders =
      request.query.namespace_name().empty() ? nodes : std::min<size_t>(nodes, 32);
  return (8 << 20) / std::max<size_t>(senders, 4);
}

}  // namespace

// A request, which may take several attempts.
struct Queries::Caller {
  std::string user;
  Respond respond;
  std::shared_ptr<std::atomic<bool>> is_abandoned;
  bool wants_protobuf;
  std::shared_ptr<QueryLimiter::Ticket> ticket;
  MonoTime deadline;  // For the nodes.
  int attempts = 0;
};

// One attempt. Only the lane's thread may use `join`, except to cancel it.
struct Queries::RunningQuery {
  uint64_t id;
  QueryRequest request;
  std::shared_ptr<Caller> caller;
  QueryFanOut fan_out;
  std::shared_ptr<Join> join;
  net::HandlerPool& lane;
  MonoTime began_at = MonoNow();
  bool is_finishing = false;

  void PostToLane(std::function<void()> task) const { lane.Post(caller->user, std::move(task)); }
};

void Queries::Start(Agents& agents) {
  agents_ = &agents;
  for (size_t i = 0; i < lanes_.size(); ++i) {
    lanes_[i].emplace(1).Post("", [&lane = kLanes[i]] {
      pthread_setname_np(pthread_self(), lane.name);
      setpriority(PRIO_PROCESS, gettid(), lane.nice);
    });
  }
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
  for (const Running& running : std::exchange(running_, {})) {
    running->join->Cancel();
    running->caller->respond(Stopping());
  }
  for (std::optional<net::HandlerPool>& lane : lanes_) lane.reset();
}

net::Response Queries::Answer(const ApiRequest& request, const net::Request& http) {
  absl::StatusOr<QueryRequest> parsed =
      QueryRequest::Parse(request, http.query, cluster_.clock.Now());
  if (!parsed.ok()) return QueryRefusal(parsed.status());
  if (IsOfOtherVersion(http.accept)) {
    return Failure(406, absl::StrCat("this cluster runs cristat ", kVersion,
                                     ", so use the kubectl-cristat of that version; any other "
                                     "client must send the header Accept: application/json"));
  }
  if (absl::Status status = Confine(http, cluster_.directory, *parsed); !status.ok()) {
    return Failure(status);
  }
  return {.defer = [this, parsed = *std::move(parsed), http](Respond respond) {
    Run(parsed, http, [this, respond = std::move(respond)](net::Response response) {
      health_.CountQuery(response.status);
      respond(std::move(response));
    });
  }};
}

void Queries::Run(QueryRequest request, const net::Request& http, Respond respond) {
  const MutexLock lock(mutex_);
  if (is_stopped_) return respond(Stopping());
  boost::asio::post(
      io_, [this, request = std::move(request), http, respond = std::move(respond)]() mutable {
        Begin(std::move(request), http, std::move(respond));
      });
}

void Queries::Begin(QueryRequest request, const net::Request& http, Respond respond) {
  // The user pays first, because finding the nodes of a large cluster takes a while.
  const auto ticket = limiter_.Admit(http.user, MonoNow());
  if (!ticket.ok()) return respond(QueryRefusal(ticket.status()));
  const MonoTime deadline = MonoNow() + std::chrono::milliseconds(request.query.timeout_ms());
  Ask(std::move(request),
      std::make_shared<Caller>(Caller{http.user, std::move(respond), http.is_abandoned,
                                      absl::StrContains(http.accept, query::kReplyMediaType),
                                      *ticket, deadline}));
}

void Queries::Ask(QueryRequest request, const std::shared_ptr<Caller>& caller) {
  const absl::StatusOr<NodesByName> nodes = NodesToAsk(request, cluster_);
  const absl::Status status =
      nodes.ok() ? limiter_.Spend(caller->user, nodes->size(), MonoNow()) : nodes.status();
  if (!status.ok()) return caller->respond(QueryRefusal(status));
  const absl::Status known = AbsenceCheck(cluster_, MonoNow()).status();
  if (nodes->empty() && !known.ok()) return caller->respond(Failure(known));
  Query& query = request.query;
  if (caller->attempts++ > 0) query.set_timeout_ms(TimeLeftMs(caller->deadline));
  if (query.fold() != Query::NO_FOLD) query.set_max_bytes(SumBytesOfNode(request, nodes->size()));
  const bool is_short = request.range().until - request.range().since <= kSummaryStep;
  const LedgerSnapshot ledger = ledger_.Snapshot();
  const auto running = std::make_shared<RunningQuery>(
      RunningQuery{push::MakeQueryId(caller->user, ++sequence_), request, caller,
                   QueryFanOut(request, *nodes, cluster_.clock, ledger, caller->ticket, MonoNow()),
                   std::make_shared<Join>(request, cluster_, ledger, caller->ticket,
                                          caller->deadline + kJoinTime),
                   *lanes_[request.IsAboutPresent() ? 0
                           : is_short               ? 1
                                                    : 2]});
  running_.insert(running);
  Advance(running);
}

void Queries::Resume(std::weak_ptr<RunningQuery> weak, std::function<void(const Running&)> task) {
  boost::asio::post(io_, [weak = std::move(weak), task = std::move(task)] {
    if (const Running running = weak.lock()) task(running);
  });
}

void Queries::Advance(const Running& running) {
  const std::shared_ptr<std::atomic<bool>>& is_abandoned = running->caller->is_abandoned;
  // 499 is nginx's status for a client that has gone. Only cristat_apiserver_queries_total shows
  // it.
  if (is_abandoned && *is_abandoned) return End(running, Failure(499, "the client has gone"));
  const std::weak_ptr<RunningQuery> weak = running;
  const auto listen = [this, weak](const Node* node, std::optional<push::v1::AnswerPart> part) {
    Resume(weak, [this, node, part = std::move(part)](const Running& asking) mutable {
      asking->fan_out.Take(node, std::move(part));
      HandOver(asking);
    });
  };
  for (auto& [query, nodes] : running->fan_out.Tick(MonoNow())) {
    agents_->Ask(std::move(nodes), running->id, query, listen);
  }
  net::RunAfter(io_, 250ms, [this, weak] {
    if (const Running still_running = weak.lock()) Advance(still_running);
  });
  HandOver(running);
}

// Each answer is joined as soon as it is whole, so that they need not all be held at once.
void Queries::HandOver(const Running& running) {
  if (const absl::Status& refusal = running->fan_out.refusal(); !refusal.ok()) {
    return End(running, QueryRefusal(refusal));
  }
  for (NodeAnswer& answer : running->fan_out.TakeFinished()) {
    running->PostToLane([this, weak = std::weak_ptr(running), join = running->join,
                         answer = std::move(answer)]() mutable {
      const absl::Status status = join->Add(std::move(answer));
      if (status.ok()) return;
      Resume(weak, [this, status](const Running& failed) { End(failed, QueryRefusal(status)); });
    });
  }
  if (running->fan_out.IsDone() && !std::exchange(running->is_finishing, true)) {
    AskArchive(running);
  }
}

// The archive fills in what the nodes' answers to a query for figures have left open.
void Queries::AskArchive(const Running& running) {
  const QueryRequest& request = running->request;
  if (request.query.topic() != Query::HISTORY || request.selects_nothing) return Finish(running);
  Query query = request.query;
  query.set_timeout_ms(TimeLeftMs(running->caller->deadline + kJoinTime / 2));
  const auto take = [this, weak = std::weak_ptr(running)](absl::StatusOr<Archive::Answers> found) {
    Resume(weak, [this, found = std::move(found)](const Running& asking) mutable {
      asking->PostToLane([join = asking->join, found = std::move(found)]() mutable {
        join->AddArchived(std::move(found));
      });
      Finish(asking);
    });
  };
  running->PostToLane([this, query, node = request.node, join = running->join, take] {
    archive_.Ask(query, node, join->Answered(), take);
  });
}

void Queries::Finish(const Running& running) {
  const Caller& caller = *running->caller;
  // An attempt that runs out of time would lose what this one has found.
  const Duration needed = kJoinTime + (MonoNow() - running->began_at);
  const bool may_ask_again = caller.attempts < kMaxAttempts && MonoNow() + needed < caller.deadline;
  running->PostToLane([this, weak = std::weak_ptr(running), join = running->join, may_ask_again,
                       as_protobuf = caller.wants_protobuf] {
    if (const std::optional<TimeRange> range = join->RangeToAskAgain(); range && may_ask_again) {
      return Resume(weak, [this, range](const Running& unfitting) {
        End(unfitting);
        SetRange(*range, unfitting->request.query);
        Ask(unfitting->request, unfitting->caller);
      });
    }
    absl::StatusOr<std::string> body =
        join->Reply(archive_.ArchivedSince(), as_protobuf ? WriteProtobufReply : WriteJsonReply);
    Resume(weak, [this, body = std::move(body), as_protobuf](const Running& done) mutable {
      if (!body.ok()) return End(done, QueryRefusal(body.status()));
      // The body keeps the ticket, so its bytes count until they have been sent.
      const auto owner = std::make_shared<std::pair<std::string, std::shared_ptr<void>>>(
          *std::move(body), done->caller->ticket);
      End(done, {.content_type = as_protobuf ? query::kReplyMediaType : "application/json",
                 .body = {owner, &owner->first}});
    });
  });
}

void Queries::End(const Running& running) {
  running->join->Cancel();
  if (auto nodes = running->fan_out.Unfinished(); !nodes.empty()) {
    agents_->Cancel(std::move(nodes), running->id);
  }
  running_.erase(running);
}

void Queries::End(const Running& running, net::Response response) {
  End(running);
  running->caller->respond(std::move(response));
}

}  // namespace cristat::cluster
