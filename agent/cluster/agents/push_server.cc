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

// Within this time an agent must show its token again, so a stolen one does not last.
constexpr Duration kMaxStream = 1h;

constexpr Duration kTimeToBeAdmitted = 20s;
constexpr Duration kMaxSilence = 60s;

// So many connections may be waiting to be admitted.
constexpr size_t kMaxStrangers = 1024;

// An agent reports once a second, and what it has sent during a stall comes all at once.
constexpr Duration kMinReportInterval = 100ms;
constexpr int kMaxBurst = 100;

// Waking up costs more than a report does, so each time the thread takes all of this long.
constexpr Duration kBatchTime = 25ms;

// The reports that have come are read between one such group of nodes and the next.
constexpr size_t kNodesAskedAtOnce = 64;

struct Question {
  std::vector<std::shared_ptr<Node>> nodes;  // These have yet to be asked.
  uint64_t id = 0;
  std::string notice;
  Agents::Listener listener;  // A cancellation has none.
};

}  // namespace

struct PushServer::State {
  void Accept(tcp::socket socket);
  void Ask(const std::shared_ptr<Question>& question);
  void Tick();
  void Run();

  const Options options;
  net::ReloadedTls certificate;
  Cluster& cluster;
  ServerHealth& health;
  boost::asio::io_context io{1};
  std::optional<kube::ApiClient> api;
  std::optional<kube::Reviewer> tokens;
  std::deque<std::shared_ptr<Stream>> strangers;
  absl::flat_hash_map<const Node*, std::shared_ptr<Stream>> stream_of_node;
  push::v1::Report report;  // It is kept for its memory.
  push::v1::Notice notice;
  uint64_t notice_version = 0;
  absl::InsecureBitGen random;
  FaultLog refusals{kRecoveryTime};
  std::optional<net::IoThread> thread;
};

// One agent's connection. It waits either for input or for the review of its token.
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

  void Ask(const Question& question) {
    const bool is_due = question.listener
                            ? awaited_.Add(node_.get(), question.id, question.listener)
                            : awaited_.Has(question.id);
    if (!is_due) return;
    session_.Send(question.notice);
    if (!Flush()) Close();
  }

  // Closes it if it is overdue. Returns whether it is still open.
  bool Prune(MonoTime now) {
    if (now > deadline_) Close();
    return socket_.is_open();
  }

  bool is_admitted() const { return node_ != nullptr; }
  bool is_stranger() const { return !is_admitted() && socket_.is_open(); }
  const boost::asio::ip::address& peer() const { return socket_.peer(); }

 private:
  void Read() {
    std::string input;
    if (!socket_.Read(input) || !session_.Receive(input)) return Close();
    const std::optional<net::GrpcSession::Call> call = session_.TakeCall();
    if (!call) return input.empty() ? AwaitInput() : GoOn();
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
    GoOn();
  }

  void Admit(const std::string& node_name) {
    node_ = state_.cluster.NodeNamed(node_name);
    ends_at_ = MonoNow() + kMaxStream / 1000 * absl::Uniform(state_.random, 500, 1000);
    // An agent that has lost its connection may be back before the server knows.
    const auto earlier = std::exchange(state_.stream_of_node[node_.get()], shared_from_this());
    if (earlier) earlier->Close();
  }

  void GoOn() {
    if (is_admitted() && !session_.is_finished()) Converse();
    Flush() ? AwaitInput() : Close();
  }

  bool Flush() {
    std::string output;
    const bool goes_on = session_.Flush(output);
    return socket_.Write(output) && goes_on;
  }

  void Converse() {
    const MonoTime now = MonoNow();
    deadline_ = now + kMaxSilence;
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
  net::GrpcSession session_{push::kMaxReport};
  MonoTime deadline_ = MonoNow() + kTimeToBeAdmitted;
  MonoTime ends_at_;
  RateLimit report_rate_{kMaxBurst * kMinReportInterval};
  std::shared_ptr<Node> node_;
  std::shared_ptr<const NodeUsage> usage_;
  uint64_t notice_version_ = 0;
  AwaitedAnswers awaited_;
};

void PushServer::State::Accept(tcp::socket socket) {
  strangers.emplace_back(std::make_shared<Stream>(*this, std::move(socket)))->AwaitInput();
  if (strangers.size() <= kMaxStrangers) return;
  std::erase_if(strangers, [](const auto& stream) { return !stream->is_stranger(); });
  if (strangers.size() <= kMaxStrangers) return;
  // A peer that opens many connections loses its own first.
  auto evicted = std::ranges::find(strangers, strangers.back()->peer(), &Stream::peer);
  if (*evicted == strangers.back()) evicted = strangers.begin();
  (*evicted)->Close();
  strangers.erase(evicted);
}

void PushServer::State::Ask(const std::shared_ptr<Question>& question) {
  for (size_t i = 0; i < kNodesAskedAtOnce && !question->nodes.empty(); ++i) {
    const Node* node = question->nodes.back().get();
    const auto stream = stream_of_node.find(node);
    if (stream != stream_of_node.end() && stream->second->CanBeAsked()) {
      stream->second->Ask(*question);
    } else if (question->listener) {
      question->listener(node, std::nullopt);
    }
    question->nodes.pop_back();
  }
  if (!question->nodes.empty()) boost::asio::post(io, [this, question] { Ask(question); });
}

void PushServer::State::Tick() {
  const MonoTime now = MonoNow();
  std::erase_if(strangers, [&](const auto& s) { return s->is_admitted() || !s->Prune(now); });
  absl::erase_if(stream_of_node, [&](const auto& entry) { return !entry.second->Prune(now); });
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
    std::this_thread::sleep_for(kBatchTime);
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
  auto question = std::make_shared<Question>(
      Question{std::move(nodes), id, notice.SerializeAsString(), std::move(listener)});
  boost::asio::post(state_->io, [&state = *state_, question] { state.Ask(question); });
}

void PushServer::Cancel(std::vector<std::shared_ptr<Node>> nodes, uint64_t id) {
  Ask(std::move(nodes), id, "", nullptr);
}

PushServer::~PushServer() = default;

}  // namespace cristat::cluster
