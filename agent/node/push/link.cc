#include "agent/node/push/link.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <map>

#include "absl/random/random.h"
#include "absl/strings/numbers.h"
#include "agent/history/wire/app_reports.h"
#include "agent/history/wire/pod_updates.h"
#include "agent/history/wire/query_id.h"
#include "agent/history/wire/reports.h"
#include "agent/kube/api_client.h"
#include "agent/net/errors.h"
#include "agent/net/tls.h"
#include "agent/node/push/answer_queue.h"

namespace cristat::push {
namespace {

// A replica that takes longer to answer a call, or to take a report, is given up.
constexpr Duration kTimeout = 15s;

constexpr Duration kMaxSpread = 2min;
constexpr int kMaxNoticeBytes = 64 << 10;

thread_local size_t open_calls = 0;

MonoTime RandomTimeWithin(Duration span) {
  thread_local absl::InsecureBitGen random;
  return MonoNow() + Duration(absl::Uniform<int64_t>(random, 0, span.count() + 1));
}

std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address,
                                           const std::string& server_name, const std::string& ca) {
  grpc::ChannelArguments arguments;
  // The certificate is verified against this name, instead of the address.
  arguments.SetSslTargetNameOverride(server_name);
  arguments.SetMaxReceiveMessageSize(kMaxNoticeBytes);
  // A write succeeds once the kernel has it, so only a ping shows that a replica is frozen or gone.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kTimeout / 1ms);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  for (const char* off : {GRPC_ARG_ENABLE_HTTP_PROXY, GRPC_ARG_ENABLE_CHANNELZ,
                          GRPC_ARG_ENABLE_RETRIES, GRPC_ARG_HTTP2_BDP_PROBE}) {
    arguments.SetInt(off, 0);
  }
  return grpc::CreateCustomChannel((address.starts_with('[') ? "ipv6:" : "ipv4:") + address,
                                   grpc::SslCredentials({.pem_root_certs = ca}), arguments);
}

}  // namespace

// One attempt to connect, and the stream that comes of it. Its coroutines keep it alive.
class Link::Call : public std::enable_shared_from_this<Call> {
 public:
  Call(net::EventLoop& events, query::Answerer* responder, TakePods take_pods)
      : events_(events), responder_(responder), take_pods_(std::move(take_pods)) {
    ++open_calls;
  }
  Call(const Call&) = delete;
  ~Call() { --open_calls; }

  // Opens the stream, and reads notices until it ends.
  net::Detached Run(std::shared_ptr<grpc::Channel> channel, std::string token) {
    const std::shared_ptr<Call> keep_alive = shared_from_this();
    context_.AddMetadata("authorization", "Bearer " + token);
    stream_ = grpc::TemplatedGenericStub<v1::Report, v1::Notice>(std::move(channel))
                  .PrepareCall(&context_, std::string{kMethod}, events_.queue());
    bool is_open = co_await net::Operation([&](void* tag) { stream_->StartCall(tag); });
    for (v1::Notice incoming; is_open;) {
      is_open = co_await net::Operation([&](void* tag) { stream_->Read(&incoming, tag); });
      if (is_open) OnNotice(incoming);
    }
    is_finishing_ = true;
    grpc::Status status;
    co_await net::Operation([&](void* tag) { stream_->Finish(&status, tag); });
    for (const auto& [name, value] : context_.GetServerTrailingMetadata()) {
      uint32_t ms = 0;
      if (name == kSpreadHeader && absl::SimpleAtoi({value.data(), value.size()}, &ms))
        spread_ms = ms;
    }
    final_status = is_overdue_ ? absl::DeadlineExceededError("it does not answer")
                               : absl::Status(static_cast<absl::StatusCode>(status.error_code()),
                                              status.error_message());
  }

  void Cancel() { context_.TryCancel(); }

  void Tick(absl::FunctionRef<std::shared_ptr<const NodeUsage>(Duration)> measure) {
    if (is_finishing_) return;
    if (!notice || is_reporting_) {
      is_overdue_ = MonoNow() - waiting_since_ > kTimeout;
      if (is_overdue_) Cancel();
      return;
    }
    const Duration window = std::chrono::milliseconds(notice->window_ms());
    std::shared_ptr<const NodeUsage> usage = measure(std::clamp(window, kMinWindow, kMaxWindow));
    Encode(*usage, sent_.get(), report_);
    report_.set_wants_pod_updates(!sent_);
    const RecordingNews news = responder_->news();
    report_.set_backup_version(news.backup_version);
    report_.set_warned_at(ToUnixSeconds(news.warned_at));
    apps_.Add(*usage, MonoNow(), report_);
    sent_ = std::move(usage);
    is_reporting_ = true;
    waiting_since_ = MonoNow();
    Flush();
  }

  const MonoTime began_at = MonoNow();
  std::optional<v1::Notice> notice;
  std::optional<uint32_t> spread_ms;
  std::optional<absl::Status> final_status;

 private:
  void OnNotice(const v1::Notice& incoming) {
    if (incoming.cancels()) {
      cancel_tokens_.erase(incoming.query_id());
      answers_.Cancel(incoming.query_id());
    } else if (incoming.query_id() != 0) {
      Ask(incoming.query_id(), incoming.query());
    } else if (!incoming.pod_update().empty()) {
      OnPodUpdate(incoming);
    } else {
      notice = incoming;
      spread_ms = incoming.spread_ms();
    }
  }

  void OnPodUpdate(const v1::Notice& piece) {
    if (pod_update_.size() + piece.pod_update().size() > kMaxPodUpdateBytes) return Cancel();
    pod_update_ += piece.pod_update();
    if (!piece.ends_pod_update()) return;
    std::optional<PodUpdate> update = DecodePodUpdate(std::exchange(pod_update_, {}));
    update ? take_pods_(*std::move(update)) : Cancel();
  }

  void Ask(uint64_t id, const std::string& query) {
    const std::weak_ptr<void> cancel_token = cancel_tokens_[id] = std::make_shared<bool>();
    const auto done = [&events = events_, call = weak_from_this(), id](auto answer) {
      events.Post([call, id, answer = std::move(answer)]() mutable {
        const std::shared_ptr<Call> self = call.lock();
        if (!self) return;
        self->cancel_tokens_.erase(id);
        self->answers_.Add(id, std::move(answer));
        self->Flush();
      });
    };
    responder_->Ask(query, UserOfQuery(id), cancel_token, done);
  }

  // Writes all that waits, one message at a time. A report goes before any part of an answer.
  net::Detached Flush() {
    if (std::exchange(is_writing_, true)) co_return;
    const std::shared_ptr<Call> keep_alive = shared_from_this();
    while (!is_finishing_ && (is_reporting_ || !answers_.empty())) {
      const bool is_report = is_reporting_;
      const bool is_written = co_await net::Operation(
          [&](void* tag) { stream_->Write(is_report ? report_ : answers_.TakePart(), tag); });
      if (!is_written) co_return;  // The read fails too, which ends the call.
      if (is_report) is_reporting_ = false;
    }
    is_writing_ = false;
  }

  net::EventLoop& events_;
  query::Answerer* const responder_;
  const TakePods take_pods_;
  std::string pod_update_;  // The pieces that have come so far.
  // By query ID. Erasing one cancels the query.
  std::map<uint64_t, std::shared_ptr<void>> cancel_tokens_;
  AnswerQueue answers_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::Report, v1::Notice>> stream_;
  v1::Report report_;
  std::shared_ptr<const NodeUsage> sent_;
  AppEncoder apps_;
  MonoTime waiting_since_ = began_at;
  bool is_reporting_ = false;  // A report waits, or is being written.
  bool is_writing_ = false;
  bool is_overdue_ = false;
  bool is_finishing_ = false;
};

Link::Link(net::EventLoop& events, std::string address, Credentials credentials, Duration spread,
           query::Answerer* responder, TakePods take_pods)
    : events_(events),
      address_(std::move(address)),
      credentials_(std::move(credentials)),
      responder_(responder),
      take_pods_(std::move(take_pods)),
      spread_(std::min(spread, kMaxSpread)),
      connect_at_(RandomTimeWithin(spread_)) {}

Link::~Link() {
  if (call_) call_->Cancel();
}

bool Link::AnyCalls() { return open_calls > 0; }

const v1::Notice* Link::notice() const {
  return call_ && call_->notice && !call_->final_status ? &*call_->notice : nullptr;
}

void Link::Tick(absl::FunctionRef<std::shared_ptr<const NodeUsage>(Duration)> measure) {
  if (call_ && call_->spread_ms) {
    spread_ = std::min<Duration>(std::chrono::milliseconds(*call_->spread_ms), kMaxSpread);
  }
  if (notice() != nullptr && MonoNow() - call_->began_at > kTimeout) failures_ = 0;
  if (call_ && call_->final_status) ScheduleReconnect(*std::exchange(call_, nullptr)->final_status);
  if (call_) return call_->Tick(measure);
  if (MonoNow() >= connect_at_) Connect();
}

void Link::ScheduleReconnect(const absl::Status& final_status) {
  // A replica asks its agents for new tokens one by one, so those come back at once.
  const bool is_routine = final_status.ok() && failures_ == 0;
  const Duration backoff = std::chrono::seconds(1 << std::min(failures_++, 4));
  connect_at_ = is_routine ? MonoNow() : RandomTimeWithin(std::max(spread_, backoff));
  failure_ = final_status.ok() ? final_status : net::Annotate(address_, final_status);
}

void Link::Connect() {
  const absl::StatusOr<std::string> ca = credentials_.ca.Read();
  if (!ca.ok()) return ScheduleReconnect(ca.status());
  if (const auto store = net::TrustStore(*ca); !store.ok()) {
    return ScheduleReconnect(net::Annotate(credentials_.ca.path, store.status()));
  }
  absl::StatusOr<std::string> token = credentials_.token.Read();
  if (token.ok()) token = kube::ParseToken(*token);
  if (!token.ok()) return ScheduleReconnect(token.status());
  call_ = std::make_shared<Call>(events_, responder_, take_pods_);
  call_->Run(OpenChannel(address_, credentials_.server_name, *ca), *token);
}

}  // namespace cristat::push
