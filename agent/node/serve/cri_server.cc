#include "agent/node/serve/cri_server.h"

#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include "absl/container/node_hash_map.h"
#include "absl/strings/str_cat.h"
#include "agent/base/problems.h"
#include "agent/cri/bytes.h"
#include "agent/cri/client.h"
#include "agent/net/event_loop.h"
#include "agent/node/serve/forwarder.h"
#include "agent/node/serve/frame_waiter.h"
#include "agent/node/serve/read_limiter.h"
#include "agent/node/serve/stats_service.h"

namespace cristat::serve {
namespace {

constexpr int kMaxReadOnlyRequestBytes = 1 << 20;
constexpr size_t kMaxStatsRequestBytes = 64 << 10;
// Kubelet takes a runtime that is away for about 15 s to be down.
constexpr Duration kDrainTimeout = 10s;

bool CarriesOwnInstanceId(const Call& call) {
  const auto [first, end] = call.context.client_metadata().equal_range(
      {runtime::kInstanceHeader.data(), runtime::kInstanceHeader.size()});
  return std::any_of(first, end, [](const auto& e) { return e.second == runtime::InstanceId(); });
}

void AwaitZero(const std::atomic<int64_t>& count, MonoTime deadline) {
  while (count > 0 && MonoNow() < deadline) {
    std::this_thread::sleep_for(5ms);
  }
}

}  // namespace

class CriServer::Loop {
 public:
  Loop(CriServerOptions options, CriListener& listener, const CurrentFrame& current,
       const Store& store, CallCounts& counts)
      : options_(std::move(options)),
        listener_(listener),
        current_(current),
        counts_(counts),
        service_(store, {options_.has_essentials, options_.describe_agent}),
        replies_(options_.limits.reply_bytes, counts) {
    builder_.RegisterAsyncGenericService(&generic_);
    builder_.SetMaxReceiveMessageSize(options_.read_only ? kMaxReadOnlyRequestBytes
                                                         : runtime::kMaxMessageBytes);
    builder_.SetResourceQuota(grpc::ResourceQuota().Resize(options_.limits.request_bytes));
    builder_.AddChannelArgument(GRPC_ARG_MAX_METADATA_SIZE, runtime::kMaxMetadataBytes);
    builder_.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    builder_.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
    builder_.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
    server_ = builder_.BuildAndStart();
    if (!options_.runtime_socket.empty()) {
      forwarder_.emplace(options_.runtime_socket, *queue_, replies_, list_limiter_,
                         options_.on_containers_changed);
    }
    AcceptCall();
    thread_ = StartThread("cri", [this] { events_.RunUntil(); });
    // This thread is started now, because by then the node may have run out of PIDs.
    shutdown_ = StartThread("cri-stop", [this] {
      stopping_.wait(false);
      server_->Shutdown();
    });
    listener_.Start([this](Descriptor connection) {
      grpc::AddInsecureChannelFromFd(server_.get(), connection.release());
    });
  }

  ~Loop() {
    listener_.Stop();
    // Shutdown tells clients to make their next call elsewhere. It would then also wait for idle
    // clients and endless streams, so those are cut once the calls that matter have ended.
    const MonoTime deadline = MonoNow() + kDrainTimeout;
    stopping_ = true;
    stopping_.notify_one();
    std::this_thread::sleep_for(20ms);
    AwaitZero(awaited_at_stop_, deadline);
    grpc_server_cancel_all_calls(server_->c_server());
    shutdown_.join();
    AwaitZero(alive_, MonoTime::max());
    queue_->Shutdown();
    thread_.join();
  }

 private:
  Detached AcceptCall() {
    const auto call = std::make_shared<Call>();
    call->alive = ScopedCount(alive_, 1);
    const bool arrived = co_await Operation([&](void* tag) {
      generic_.RequestCall(&call->context, &call->stream, queue_.get(), queue_.get(), tag);
    });
    if (!arrived) co_return;
    AcceptCall();

    const Method& method = call->method = FindMethod(call->context.method());
    if (method.shape != Method::Shape::kEndlessStream) {
      call->awaited_at_stop = ScopedCount(awaited_at_stop_, 1);
    }
    const bool is_own = service_.Handles(method);
    if (grpc::Status refusal = Admit(*call, is_own); !refusal.ok()) {
      Refuse(call, std::move(refusal));
      co_return;
    }
    if (method.shape == Method::Shape::kUnary || method.shape == Method::Shape::kServerStream) {
      grpc::ByteBuffer& request = call->request.emplace();
      const bool is_limited = is_own || options_.read_only;
      if (is_limited && read_limiter_.IsFull()) co_await read_limiter_.Wait();
      if (is_limited) read_limiter_.Begin(*call);
      const bool has_request =
          co_await Operation([&](void* tag) { call->stream.Read(&request, tag); });
      if (is_limited) read_limiter_.End(*call);
      if (is_own && request.Length() > kMaxStatsRequestBytes) {
        Refuse(call, {grpc::RESOURCE_EXHAUSTED, "cristat: a stats request has at most 64 KiB"});
        co_return;
      }
      if (!has_request) {
        Refuse(call, {grpc::INTERNAL, "cristat: the call has no request"});
        co_return;
      }
    }
    if (is_own) {
      Answer(call);
    } else if (options_.read_only &&
               !IsReadOnly(method, call->request ? runtime::ToString(*call->request) : "")) {
      Refuse(call, {grpc::PERMISSION_DENIED,
                    "cristat is read-only: this call could change something or reveal secrets"});
    } else {
      ++counts_.forwarded;
      forwarder_->Forward(call);
    }
  }

  grpc::Status Admit(Call& call, bool is_own) {
    if (CarriesOwnInstanceId(call)) {
      options_.on_own_call();
      return {grpc::FAILED_PRECONDITION, "it leads back to this cristat"};
    }
    if (!is_own && !forwarder_) {
      return {grpc::UNIMPLEMENTED, "cristat runs without a container runtime, and only has stats"};
    }
    call.connection = &connections_[call.context.peer()];
    const auto calls = is_own ? &InFlight::answered_calls : &InFlight::forwarded_calls;
    const int64_t limit = is_own ? options_.limits.answered_calls : options_.limits.forwarded_calls;
    // Past the limit, some room is kept for connections with few calls, such as kubelet's.
    const int64_t spare = call.connection->*calls < limit / 4 ? limit / 4 : 0;
    if (in_flight_.*calls >= limit + spare) {
      ReportProblem(Problem::kCriClients,
                    absl::StrCat("the limit of ", limit, is_own ? " stats" : " forwarded",
                                 " calls in flight is reached"));
      return {grpc::RESOURCE_EXHAUSTED, "cristat has too many calls of this kind in flight"};
    }
    call.in_flight = ScopedCount(in_flight_.*calls, 1);
    call.in_flight_on_connection = ScopedCount(call.connection->*calls, 1);
    return grpc::Status::OK;
  }

  void Refuse(std::shared_ptr<Call> call, grpc::Status status) {
    ++counts_.refused;
    End(std::move(call), std::move(status));
  }

  Detached Answer(std::shared_ptr<Call> call) {
    co_await events_.Yield();
    std::shared_ptr<const Frame> frame;
    if (StatsService::NeedsFrame(call->method) && !(frame = current_.IfReady())) {
      co_await waiter_.Wait(frame);
      co_await events_.Yield();
    }
    const StatsService::Reply reply =
        service_.Answer(call->method, runtime::ToString(*call->request), frame.get());
    const bool expedites = call->method.ExpeditesSampling();
    if (!reply) {
      ++counts_.handed_back;
      forwarder_->Forward(std::move(call));
    } else {
      ++counts_.answered;
      Send(std::move(call), *reply);
    }
    if (expedites) options_.on_stats_call();
  }

  void Send(std::shared_ptr<Call> call, const absl::StatusOr<SharedBytes>& reply) {
    if (!reply.ok()) {
      End(std::move(call), {static_cast<grpc::StatusCode>(reply.status().code()),
                            std::string{reply.status().message()}});
    } else if (call->method.shape == Method::Shape::kUnary) {
      replies_.SendMessage(std::move(call), Borrow(*reply, 0, (*reply)->size()));
    } else {
      replies_.SendList(std::move(call), *reply);
    }
  }

  const CriServerOptions options_;
  CriListener& listener_;
  const CurrentFrame& current_;
  CallCounts& counts_;
  StatsService service_;
  ReplySender replies_;

  std::atomic<int64_t> alive_ = 0;
  std::atomic<int64_t> awaited_at_stop_ = 0;
  InFlight in_flight_;
  // gRPC names a connection by its descriptor, so there are few names and they are used again.
  absl::node_hash_map<std::string, InFlight> connections_;

  grpc::AsyncGenericService generic_;
  grpc::ServerBuilder builder_;
  const std::unique_ptr<grpc::ServerCompletionQueue> queue_ = builder_.AddCompletionQueue();
  std::unique_ptr<grpc::Server> server_;
  EventLoop events_{*queue_};
  ReadLimiter read_limiter_{*queue_, alive_};
  ListLimiter list_limiter_{events_, options_.limits.reply_bytes / 4};
  FrameWaiter waiter_{current_, events_};
  std::optional<Forwarder> forwarder_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
  std::thread shutdown_;
};

CriServer::CriServer(CriServerOptions options, CriListener& listener, const CurrentFrame& current,
                     const Store& store, CallCounts& counts)
    : loop_(std::make_unique<Loop>(std::move(options), listener, current, store, counts)) {}

CriServer::~CriServer() = default;

}  // namespace cristat::serve
