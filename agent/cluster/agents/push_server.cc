#include "agent/cluster/agents/push_server.h"

#include <boost/asio/post.hpp>

#include "absl/strings/str_cat.h"
#include "agent/base/rate_limit.h"
#include "agent/cluster/agents/awaited_answers.h"
#include "agent/cluster/agents/pod_feed.h"
#include "agent/history/wire/reports.h"
#include "agent/net/grpc_session.h"
#include "agent/net/headers.h"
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

// After each report an agent gets at most this many notices of pods. A write that finds the
// socket's buffer full ends the stream.
constexpr int kMaxPodNotices = 16;

// Returns the name of the node that an agent speaks for, given the review of its token. Kubernetes
// writes that name into a token that is bound to a pod, so the agent has no say in it. `account` is
// the agents' user name, such as "system:serviceaccount:kube-system:cristat".
absl::StatusOr<std::string> NodeOfAgent(const absl::StatusOr<kube::Verdict>& verdict,
                                        const std::string& account) {
  if (!verdict.ok()) {
    return absl::UnavailableError(absl::IsResourceExhausted(verdict.status())
                                      ? verdict.status().message()
                                      : "the token could not be reviewed");
  }
  if (!verdict->granted || std::ranges::count(verdict->audiences, push::kAudience) == 0) {
    return absl::UnauthenticatedError(
        absl::StrCat("the token is not valid for the audience ", push::kAudience));
  }
  const kube::User& user = verdict->user;
  if (user.name != account) {
    return absl::PermissionDeniedError(
        absl::StrCat("only ", account, " may push, not ", user.name));
  }
  const auto node = user.extra.find("authentication.kubernetes.io/node-name");
  if (node == user.extra.end() || node->second.size() != 1 || node->second.front().empty()) {
    return absl::PermissionDeniedError(
        "the token names no node; it must be bound to a pod, on Kubernetes 1.30 or later");
  }
  return node->second.front();
}

}  // namespace

// A query, or its cancellation, on its way to the agents.
struct PushServer::Broadcast {
  std::vector<std::shared_ptr<Node>> nodes;  // Those that have yet to get it.
  uint64_t id = 0;
  std::string notice;
  Agents::Listener listener;  // A cancellation has none.
};

// One agent's connection. It always waits either for input or for the review of its token.
class PushServer::Stream : public std::enable_shared_from_this<Stream> {
 public:
  Stream(PushServer& server, tcp::socket socket)
      : server_(server), socket_(std::move(socket), server.certificate_.Get().get()) {}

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
    server_.tokens_->Ask(kube::TokenReview(token, {std::string{push::kAudience}}),
                         peer().to_string(), [self = shared_from_this()](const auto& verdict) {
                           self->OnAuthenticated(NodeOfAgent(verdict, self->server_.agent_user_));
                         });
  }

  void OnAuthenticated(const absl::StatusOr<std::string>& node_name) {
    if (!socket_.is_open()) return;
    node_name.ok() ? Admit(*node_name) : End(node_name.status());
    Continue();
  }

  void Admit(const std::string& node_name) {
    node_ = server_.cluster_.NodeNamed(node_name);
    pod_feed_.emplace(node_name);
    ends_at_ = MonoNow() + kMaxStreamAge / 1000 * absl::Uniform(server_.random_, 500, 1000);
    // An agent that has lost its connection may be back before the server knows.
    const auto earlier = std::exchange(server_.stream_of_node_[node_.get()], shared_from_this());
    if (earlier) earlier->Close();
  }

  void Continue() {
    if (is_admitted() && !session_.is_finished()) ExchangeMessages();
    (Flush() && SendPods()) ? AwaitInput() : Close();
  }

  // Returns false if the connection is to be closed.
  bool SendPods() {
    if (!wants_pods_ || !std::exchange(has_reported_, false) || session_.is_finished()) return true;
    for (int i = 0; i < kMaxPodNotices && session_.unsent_bytes() == 0; ++i) {
      const std::optional<std::string> notice = pod_feed_->Next(server_.cluster_.directory);
      if (!notice) break;
      session_.Send(*notice);
      if (!Flush()) return false;
    }
    return true;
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
    if (std::exchange(notice_version_, server_.notice_version_) != server_.notice_version_) {
      session_.Send(server_.notice_.SerializeAsString());
    }
  }

  absl::Status TakeReports(MonoTime now) {
    while (true) {
      const absl::StatusOr<std::optional<std::string>> taken = session_.TakeMessage();
      if (!taken.ok()) return taken.status();
      const std::optional<std::string>& message = *taken;
      if (!message) return absl::OkStatus();
      if (!server_.report_.ParseFromString(*message)) {
        return absl::InvalidArgumentError("the message is no report");
      }
      if (server_.report_.has_answer()) {
        absl::Status status =
            awaited_.Take(node_.get(), std::move(*server_.report_.mutable_answer()));
        if (!status.ok()) return status;
        continue;
      }
      if (!report_rate_.Allows(kMinReportInterval, now)) {
        return absl::ResourceExhaustedError("there are more than ten reports a second");
      }
      report_rate_.Charge(kMinReportInterval, now);
      absl::StatusOr<NodeUsage> usage = push::Decode(server_.report_, usage_.get());
      if (!usage.ok()) return usage.status();
      usage_ = std::make_shared<NodeUsage>(*std::move(usage));
      node_->TakePush(usage_, now);
      node_->apps.Take(server_.report_, *usage_->layout, now);
      node_->SetNews(
          {server_.report_.backup_version(), FromUnixSeconds(server_.report_.warned_at())});
      wants_pods_ |= server_.report_.wants_pod_updates();
      has_reported_ = true;
      ++server_.health_.reports;
    }
  }

  void End(const absl::Status& status) {
    if (!status.ok()) {
      ++server_.health_.refused_streams;
      server_.refusals_.Failed("a push", absl::StrCat(peer().to_string(), ": ", status.message()));
    }
    awaited_.Abandon(node_.get());
    session_.Finish(status, push::kSpreadHeader, absl::StrCat(server_.notice_.spread_ms()));
  }

  PushServer& server_;
  net::TlsSocket socket_;
  net::GrpcSession session_{push::kMaxReportBytes};
  MonoTime deadline_ = MonoNow() + kAuthTimeout;
  MonoTime ends_at_;
  RateLimit report_rate_{kMaxReportBurst * kMinReportInterval};
  std::shared_ptr<Node> node_;
  std::shared_ptr<const NodeUsage> usage_;
  uint64_t notice_version_ = 0;
  AwaitedAnswers awaited_;
  std::optional<PodFeed> pod_feed_;
  bool wants_pods_ = false;
  bool has_reported_ = false;  // Since pods were last sent.
};

void PushServer::Accept(tcp::socket socket) {
  unauthenticated_.emplace_back(std::make_shared<Stream>(*this, std::move(socket)))->AwaitInput();
  if (unauthenticated_.size() <= kMaxUnauthenticated) return;
  std::erase_if(unauthenticated_, [](const auto& stream) { return !stream->is_unauthenticated(); });
  if (unauthenticated_.size() <= kMaxUnauthenticated) return;
  // A peer that opens many connections loses its own first.
  auto evicted =
      std::ranges::find(unauthenticated_, unauthenticated_.back()->peer(), &Stream::peer);
  if (*evicted == unauthenticated_.back()) evicted = unauthenticated_.begin();
  (*evicted)->Close();
  unauthenticated_.erase(evicted);
}

void PushServer::Deliver(const std::shared_ptr<Broadcast>& broadcast) {
  for (size_t i = 0; i < kNodesPerBatch && !broadcast->nodes.empty(); ++i) {
    const Node* node = broadcast->nodes.back().get();
    const auto stream = stream_of_node_.find(node);
    if (stream != stream_of_node_.end() && stream->second->CanBeAsked()) {
      stream->second->Ask(*broadcast);
    } else if (broadcast->listener) {
      broadcast->listener(node, std::nullopt);
    }
    broadcast->nodes.pop_back();
  }
  if (!broadcast->nodes.empty()) boost::asio::post(io_, [this, broadcast] { Deliver(broadcast); });
}

void PushServer::Tick() {
  const MonoTime now = MonoNow();
  std::erase_if(unauthenticated_,
                [&](const auto& s) { return s->is_admitted() || !s->CloseIfTimedOut(now); });
  absl::erase_if(stream_of_node_,
                 [&](const auto& entry) { return !entry.second->CloseIfTimedOut(now); });
  health_.streams = stream_of_node_.size();
  refusals_.Succeeded("a push");

  const NodeCounts node_counts = health_.node_counts();
  push::v1::Notice current;
  current.set_window_ms(static_cast<uint32_t>(window_ / 1ms));
  current.set_spread_ms(
      static_cast<uint32_t>(std::chrono::ceil<std::chrono::seconds>(node_counts.spread) / 1ms));
  current.set_scrape_failure(node_counts.scrape_failure);
  if (current.SerializeAsString() != notice_.SerializeAsString()) ++notice_version_;
  notice_ = std::move(current);

  net::RunAfter(io_, 1s, [this] { Tick(); });
}

void PushServer::Run() {
  Tick();
  while (io_.run_one() > 0) {
    io_.poll();
    std::this_thread::sleep_for(kBatchInterval);
  }
}

absl::Status PushServer::Start(const std::string& name, const net::ListenAddress& address,
                               const kube::ApiConfig& api,
                               const kube::ReviewLimits& review_limits) {
  auto client = kube::ApiClient::Create(io_, api, kube::kIdleReviewConnections);
  if (!client.ok()) return client.status();
  tokens_.emplace(kube::kTokenReviews, review_limits, api_.emplace(*std::move(client)));
  absl::Status status =
      net::AcceptConnections(io_, name, address, std::bind_front(&PushServer::Accept, this));
  if (status.ok()) thread_.emplace("push", io_, [this] { Run(); });
  return status;
}

void PushServer::Ask(std::vector<std::shared_ptr<Node>> nodes, uint64_t id, std::string query,
                     Listener listener) {
  push::v1::Notice notice;
  notice.set_query_id(id);
  notice.set_query(std::move(query));
  notice.set_cancels(!listener);
  auto broadcast = std::make_shared<Broadcast>(
      Broadcast{std::move(nodes), id, notice.SerializeAsString(), std::move(listener)});
  boost::asio::post(io_, [this, broadcast] { Deliver(broadcast); });
}

}  // namespace cristat::cluster
