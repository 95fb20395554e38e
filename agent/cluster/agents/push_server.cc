#include "agent/cluster/agents/push_server.h"

#include <boost/asio/post.hpp>
#include <deque>

#include "absl/container/flat_hash_map.h"
#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/base/rate_limit.h"
#include "agent/cluster/agents/agent_auth.h"
#include "agent/cluster/agents/awaited_answers.h"
#include "agent/history/wire/reports.h"
#include "agent/kube/reviewer.h"
#include "agent/net/acceptor.h"
#include "agent/net/grpc_session.h"
#include "agent/net/headers.h"
#include "agent/net/io_thread.h"
#include "agent/net/tls_socket.h"

namespace cristat::cluster {
namespace {

using boost::asio::ip::tcp;
using boost::system::error_code;

// An agent must show its token again within this time, so that a stolen one does not last.
constexpr Duration kMaxStreamAge = 1h;

constexpr Duration kAuthTimeout = 20s;
constexpr Duration kIdleTimeout = 60s;

// Connections whose token has yet to be accepted.
constexpr size_t kMaxUnauthenticated = 1024;

// An agent reports once a second, and what it has sent during a stall comes all at once.
constexpr Duration kMinReportInterval = 100ms;
constexpr int kMaxReportBurst = 100;

// Waking up costs more than a report does, so the thread sleeps this long between batches.
constexpr Duration kBatchInterval = 25ms;

// A query goes out in batches of this many nodes, and reports are read in between.
constexpr size_t kNodesPerBatch = 64;

// A query, or its cancellation, on its way to the agents.
struct Broadcast {
  std::vector<std::shared_ptr<Node>> nodes;  // Those that have yet to get it.
  uint64_t id = 0;
  std::string notice;
  Agents::Listener listener;  // A cancellation has none.
};

}  // namespace

struct PushServer::State {
  void Accept(tcp::socket socket);
  void Ask(const std::shared_ptr<Broadcast>& broadcast);
  void Tick();
  void Run();

  const Options options;
  net::ReloadedTls certificate;
  Cluster& cluster;
  ServerHealth& health;
  boost::asio::io_context io{1};
  std::optional<kube::ApiClient> api;
  std::optional<kube::Reviewer> tokens;
  std::deque<std::shared_ptr<Stream>> unauthenticated;
  absl::flat_hash_map<const Node*, std::shared_ptr<Stream>> stream_of_node;
  push::v1::Report report;  // Reused for each message, to save allocations.
  push::v1::Notice notice;
  // Rises whenever `notice` changes.
  uint64_t notice_version = 0;
  absl::InsecureBitGen random;
  FaultLog refusals{kRecoveryTime};
  std::optional<net::IoThread> thread;
};

// One agent's connection. It always waits either for input or for the review of its token.
class PushServer::Stream : public std::enable_shared_from_this<Stream> {
 public:
  Stream(State& state, tcp::socket socket)
      : state_(state), socket_(std::move(socket), state.certificate.Get().get()) {}

  void AwaitInput() {
    socket_.AwaitInput([self = shared_from_this()](const error_code& /*error*/) { self->Read(); });
  }

  void Close() {
    socket_.Close();
    awaited_.Abandon(node_.get());
  }

  bool CanBeAsked() const { return socket_.is_open() && !session_.is_finished() && usage_; }

  void Ask(const Broadcast& broadcast) {
    const bool is_due = broadcast.listener
                            ? awaited_.Add(node_.get(), broadcast.id, broadcast.listener)
                            : awaited_.Has(broadcast.id);
    if (!is_due) return;
    session_.Send(broadcast.notice);
    if (!Flush()) Close();
  }

  // Closes the connection if it has timed out. Returns whether it is still open.
  bool CloseIfTimedOut(MonoTime now) {
    if (now > deadline_) Close();
    return socket_.is_open();
  }

  bool is_admitted() const { return node_ != nullptr; }
  bool is_unauthenticated() const { return !is_admitted() && socket_.is_open(); }
  const boost::asio::ip::address& peer() const { return socket_.peer(); }

 private:
  void Read() {
    std::string input;
    if (!socket_.Read(input) || !session_.Receive(input)) return Close();
    const std::optional<net::GrpcSession::Call> call = session_.TakeCall();
    if (!call) return input.empty() ? AwaitInput() : Continue();
    const absl::string_view token = net::BearerToken(call->authorization);
    if (call->method != push::kMethod)
      return OnAuthenticated(absl::UnimplementedError("there is no such method"));
    if (token.empty())
      return OnAuthenticated(absl::UnauthenticatedError("the call has no bearer token"));
    state_.tokens->Ask(
        kube::TokenReview(token, {std::string{push::kAudience}}), peer().to_string(),
        [self = shared_from_this()](const auto& verdict) {
          self->OnAuthenticated(NodeOfAgent(verdict, self->state_.options.agent_user));
        });
  }

  void OnAuthenticated(const absl::StatusOr<std::string>& node_name) {
    if (!socket_.is_open()) return;
    node_name.ok() ? Admit(*node_name) : End(node_name.status());
    Continue();
  }

  void Admit(const std::string& node_name) {
    node_ = state_.cluster.NodeNamed(node_name);
    ends_at_ = MonoNow() + kMaxStreamAge / 1000 * absl::Uniform(state_.random, 500, 1000);
    // An agent that has lost its connection may be back before the server knows.
    const auto earlier = std::exchange(state_.stream_of_node[node_.get()], shared_from_this());
    if (earlier) earlier->Close();
  }

  void Continue() {
    if (is_admitted() && !session_.is_finished()) ExchangeMessages();
    Flush() ? AwaitInput() : Close();
  }

  bool Flush() {
    std::string output;
    const bool stays_open = session_.Flush(output);
    return socket_.Write(output) && stays_open;
  }

  void ExchangeMessages() {
    const MonoTime now = MonoNow();
    deadline_ = now + kIdleTimeout;
    if (const absl::Status status = TakeReports(now); !status.ok()) return End(status);
    if (session_.is_half_closed() || now > ends_at_) return End(absl::OkStatus());
    // A new notice goes out after each stream's next report, which spreads the writes over a
    // second.
    if (std::exchange(notice_version_, state_.notice_version) != state_.notice_version) {
      session_.Send(state_.notice.SerializeAsString());
    }
  }

  absl::Status TakeReports(MonoTime now) {
    while (true) {
      const absl::StatusOr<std::optional<std::string>> taken = session_.TakeMessage();
      if (!taken.ok()) return taken.status();
      const std::optional<std::string>& message = *taken;
      if (!message) return absl::OkStatus();
      if (!state_.report.ParseFromString(*message)) {
        return absl::InvalidArgumentError("the message is no report");
      }
      if (state_.report.has_answer()) {
        absl::Status status =
            awaited_.Take(node_.get(), std::move(*state_.report.mutable_answer()));
        if (!status.ok()) return status;
        continue;
      }
      if (!report_rate_.Allows(kMinReportInterval, now)) {
        return absl::ResourceExhaustedError("there are more than ten reports a second");
      }
      report_rate_.Charge(kMinReportInterval, now);
      absl::StatusOr<NodeUsage> usage = push::Decode(state_.report, usage_.get());
      if (!usage.ok()) return usage.status();
      usage_ = std::make_shared<NodeUsage>(*std::move(usage));
      node_->TakePush(usage_, now);
      ++state_.health.reports;
    }
  }

  void End(const absl::Status& status) {
    if (!status.ok()) {
      ++state_.health.refused_streams;
      state_.refusals.Failed("a push", absl::StrCat(peer().to_string(), ": ", status.message()));
    }
    awaited_.Abandon(node_.get());
    session_.Finish(status, push::kSpreadHeader, absl::StrCat(state_.notice.spread_ms()));
  }

  State& state_;
  net::TlsSocket socket_;
  net::GrpcSession session_{push::kMaxReportBytes};
  MonoTime deadline_ = MonoNow() + kAuthTimeout;
  MonoTime ends_at_;
  RateLimit report_rate_{kMaxReportBurst * kMinReportInterval};
  std::shared_ptr<Node> node_;
  std::shared_ptr<const NodeUsage> usage_;
  uint64_t notice_version_ = 0;
  AwaitedAnswers awaited_;
};

void PushServer::State::Accept(tcp::socket socket) {
  unauthenticated.emplace_back(std::make_shared<Stream>(*this, std::move(socket)))->AwaitInput();
  if (unauthenticated.size() <= kMaxUnauthenticated) return;
  std::erase_if(unauthenticated, [](const auto& stream) { return !stream->is_unauthenticated(); });
  if (unauthenticated.size() <= kMaxUnauthenticated) return;
  // A peer that opens many connections loses its own first.
  auto evicted = std::ranges::find(unauthenticated, unauthenticated.back()->peer(), &Stream::peer);
  if (*evicted == unauthenticated.back()) evicted = unauthenticated.begin();
  (*evicted)->Close();
  unauthenticated.erase(evicted);
}

void PushServer::State::Ask(const std::shared_ptr<Broadcast>& broadcast) {
  for (size_t i = 0; i < kNodesPerBatch && !broadcast->nodes.empty(); ++i) {
    const Node* node = broadcast->nodes.back().get();
    const auto stream = stream_of_node.find(node);
    if (stream != stream_of_node.end() && stream->second->CanBeAsked()) {
      stream->second->Ask(*broadcast);
    } else if (broadcast->listener) {
      broadcast->listener(node, std::nullopt);
    }
    broadcast->nodes.pop_back();
  }
  if (!broadcast->nodes.empty()) boost::asio::post(io, [this, broadcast] { Ask(broadcast); });
}

void PushServer::State::Tick() {
  const MonoTime now = MonoNow();
  std::erase_if(unauthenticated,
                [&](const auto& s) { return s->is_admitted() || !s->CloseIfTimedOut(now); });
  absl::erase_if(stream_of_node,
                 [&](const auto& entry) { return !entry.second->CloseIfTimedOut(now); });
  health.streams = stream_of_node.size();
  refusals.Succeeded("a push");

  const NodeCounts node_counts = health.node_counts();
  push::v1::Notice current;
  current.set_window_ms(static_cast<uint32_t>(options.window / 1ms));
  current.set_spread_ms(
      static_cast<uint32_t>(std::chrono::ceil<std::chrono::seconds>(node_counts.spread) / 1ms));
  current.set_scrape_failure(node_counts.scrape_failure);
  if (current.SerializeAsString() != notice.SerializeAsString()) ++notice_version;
  notice = std::move(current);

  net::RunAfter(io, 1s, [this] { Tick(); });
}

void PushServer::State::Run() {
  Tick();
  while (io.run_one() > 0) {
    io.poll();
    std::this_thread::sleep_for(kBatchInterval);
  }
}

absl::StatusOr<std::unique_ptr<PushServer>> PushServer::Start(const Options& options,
                                                              net::ReloadedTls certificate,
                                                              const kube::ApiConfig& api,
                                                              Cluster& cluster,
                                                              ServerHealth& health) {
  std::unique_ptr<State> state(new State{options, std::move(certificate), cluster, health});
  auto client = kube::ApiClient::Create(state->io, api, kube::kIdleReviewConnections);
  if (!client.ok()) return client.status();
  state->tokens.emplace(kube::kTokenReviews, options.review_limits,
                        state->api.emplace(*std::move(client)));
  State& running = *state;
  absl::Status status =
      net::AcceptConnections(state->io, options.name, options.address,
                             [&running](tcp::socket socket) { running.Accept(std::move(socket)); });
  if (!status.ok()) return status;
  state->thread.emplace("push", state->io, [&running] { running.Run(); });
  return std::unique_ptr<PushServer>(new PushServer(std::move(state)));
}

PushServer::PushServer(std::unique_ptr<State> state) : state_(std::move(state)) {}

void PushServer::Ask(std::vector<std::shared_ptr<Node>> nodes, uint64_t id, std::string query,
                     Listener listener) {
  push::v1::Notice notice;
  notice.set_query_id(id);
  notice.set_query(std::move(query));
  notice.set_cancels(!listener);
  auto broadcast = std::make_shared<Broadcast>(
      Broadcast{std::move(nodes), id, notice.SerializeAsString(), std::move(listener)});
  boost::asio::post(state_->io, [&state = *state_, broadcast] { state.Ask(broadcast); });
}

void PushServer::Cancel(std::vector<std::shared_ptr<Node>> nodes, uint64_t id) {
  Ask(std::move(nodes), id, "", nullptr);
}

PushServer::~PushServer() = default;

}  // namespace cristat::cluster
