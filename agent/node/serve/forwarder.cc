#include "agent/node/serve/forwarder.h"

#include <fcntl.h>
#include <grpcpp/channel.h>
#include <grpcpp/create_channel_posix.h>
#include <poll.h>

#include <cerrno>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "agent/base/unix_socket.h"
#include "agent/cri/bytes.h"
#include "agent/cri/client.h"
#include "agent/node/serve/metadata.h"

namespace cristat::serve {
namespace {

using Metadata = std::multimap<grpc::string_ref, grpc::string_ref>;

// Returns whether it copied any.
template <typename Context, typename Add>
bool CopyMetadata(const Metadata& from, Context& to, Add add) {
  bool any = false;
  for (const auto& [key, value] : from) {
    if (!MayPassOn({key.data(), key.size()}, {value.data(), value.size()})) continue;
    (to.*add)({key.data(), key.size()}, {value.data(), value.size()});
    any = true;
  }
  return any;
}

// The call to the runtime inherits the caller's deadline and cancellation.
std::unique_ptr<grpc::ClientContext> UpstreamContext(const Call& call) {
  auto context = grpc::ClientContext::FromServerContext(call.context);
  CopyMetadata(call.context.client_metadata(), *context, &grpc::ClientContext::AddMetadata);
  return context;
}

bool CopyHeaders(const grpc::ClientContext& upstream, Call& call) {
  return CopyMetadata(upstream.GetServerInitialMetadata(), call.context,
                      &grpc::GenericServerContext::AddInitialMetadata);
}

void CopyTrailers(const grpc::ClientContext& upstream, Call& call) {
  CopyMetadata(upstream.GetServerTrailingMetadata(), call.context,
               &grpc::GenericServerContext::AddTrailingMetadata);
}

// Returns the path of the method that answers the call with one message.
std::string UnaryPath(const Call& call) {
  const std::string& path = call.context.method();
  return call.method.list == nullptr ? path
                                     : path.substr(0, path.rfind('/') + 1) + call.method.list;
}

// containerd fails a whole list of stats if a container goes while it is being made.
bool IsWorthRetrying(const Method& method, const grpc::Status& status) {
  return method.IsStats() && method.list != nullptr &&
         (status.error_code() == grpc::NOT_FOUND || status.error_code() == grpc::UNKNOWN);
}

}  // namespace

struct Forwarder::Relay {
  std::shared_ptr<Call> call;
  std::unique_ptr<grpc::ClientContext> context;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> upstream;
  bool ended = false;
};

Forwarder::Forwarder(std::string socket_path, grpc::CompletionQueue& queue, ReplySender& replies,
                     ListLimiter& lists, std::function<void()> on_change)
    : socket_path_(std::move(socket_path)),
      queue_(queue),
      replies_(replies),
      lists_(lists),
      on_change_(std::move(on_change)) {}

grpc::Status Forwarder::Connect() {
  if (pollfd closed{socket_.get(), POLLRDHUP}; stub_ && poll(&closed, 1, 0) == 0) return {};
  stub_.reset();
  socket_ = {};
  Descriptor socket = ConnectTo(socket_path_);
  if (socket) socket_ = Descriptor(fcntl(socket.get(), F_DUPFD_CLOEXEC, 0));
  if (!socket_) {
    return {grpc::UNAVAILABLE, absl::StrCat("cristat cannot reach the runtime at ", socket_path_,
                                            ": ", std::generic_category().message(errno))};
  }
  stub_.emplace(grpc::CreateCustomInsecureChannelFromFd("runtime", socket.release(),
                                                        runtime::ChannelArguments()));
  return {};
}

void Forwarder::Forward(std::shared_ptr<Call> call) {
  if (call->method.shape == Method::Shape::kUnary && call->request) {
    ForwardUnary(std::move(call));
  } else {
    ForwardStream(std::move(call));
  }
}

// Does what a stream of one message each way would, in one write each way instead of three.
Detached Forwarder::ForwardUnary(std::shared_ptr<Call> call) {
  constexpr int kMaxAttempts = 3;
  const bool is_list = call->method.list != nullptr;
  if (is_list && !lists_.TryBegin(*call)) co_await lists_.Wait(*call);
  grpc::ByteBuffer reply;
  grpc::Status status;
  for (int attempt = 1; (status = Connect()).ok(); ++attempt) {
    const auto context = UpstreamContext(*call);
    const auto upstream =
        stub_->PrepareUnaryCall(context.get(), UnaryPath(*call), *call->request, &queue_);
    upstream->StartCall();
    co_await Operation([&](void* tag) { upstream->Finish(&reply, &status, tag); });
    OnCallEnded(status);
    if (attempt < kMaxAttempts && IsWorthRetrying(call->method, status)) continue;
    if (call->method.effect == Method::Effect::kChangesContainers) on_change_();
    CopyHeaders(*context, *call);
    CopyTrailers(*context, *call);
    break;
  }
  if (is_list) lists_.End(*call, call->request->Length(), reply.Length());

  if (!status.ok() || !reply.Valid()) {
    End(std::move(call), status);
  } else if (call->method.shape == Method::Shape::kUnary) {
    replies_.SendMessage(std::move(call), reply);
  } else {
    replies_.SendList(std::move(call), std::make_shared<std::string>(runtime::ToString(reply)));
  }
}

Detached Forwarder::ForwardStream(std::shared_ptr<Call> call) {
  const bool is_list = call->method.list != nullptr;
  bool has_slot = is_list;
  if (is_list && !lists_.TryBegin(*call)) co_await lists_.Wait(*call);
  // The slot is freed at the first message, since a client that does not read could keep it for
  // ever.
  const auto free_slot = [&](size_t reply_bytes) {
    if (std::exchange(has_slot, false)) lists_.End(*call, call->request->Length(), reply_bytes);
  };
  if (grpc::Status failure = Connect(); !failure.ok()) {
    free_slot(0);
    End(std::move(call), std::move(failure));
    co_return;
  }
  const auto relay = std::make_shared<Relay>();
  relay->call = call;
  relay->context = UpstreamContext(*call);
  relay->upstream = stub_->PrepareCall(relay->context.get(), call->context.method(), &queue_);
  auto& upstream = *relay->upstream;

  bool open = co_await Operation([&](void* tag) { upstream.StartCall(tag); });
  if (open) {
    RelayRequests(relay);
    open = co_await Operation([&](void* tag) { upstream.ReadInitialMetadata(tag); });
  }
  if (open && CopyHeaders(*relay->context, *call)) {
    co_await Operation([&](void* tag) { call->stream.SendInitialMetadata(tag); });
  }
  bool has_replied = false;
  bool is_refused = false;
  while (open) {
    grpc::ByteBuffer message;
    open = co_await Operation([&](void* tag) { upstream.Read(&message, tag); });
    if (!open) break;
    has_replied = true;
    free_slot(message.Length());
    // While the client does not read, gRPC goes on taking messages from the runtime.
    const size_t read_ahead =
        call->method.shape == Method::Shape::kUnknown ? 0 : runtime::kStreamReadAheadBytes;
    const ReplySender::Reservation room = replies_.Reserve(*call, message.Length() + read_ahead);
    is_refused = room == nullptr;
    open = !is_refused;
    if (open) open = co_await Operation([&](void* tag) { call->stream.Write(message, tag); });
    if (!open) relay->context->TryCancel();
  }
  relay->ended = true;
  grpc::Status status;
  co_await Operation([&](void* tag) { upstream.Finish(&status, tag); });
  OnCallEnded(status);
  free_slot(0);
  if (is_list && !has_replied && status.error_code() == grpc::UNIMPLEMENTED) {
    ForwardUnary(std::move(call));
    co_return;
  }
  CopyTrailers(*relay->context, *call);
  End(std::move(call), is_refused ? ReplySender::Refusal() : status);
}

Detached Forwarder::RelayRequests(std::shared_ptr<Relay> relay) {
  Call& call = *relay->call;
  for (bool is_first = true;; is_first = false) {
    grpc::ByteBuffer message;
    bool more = true;
    if (is_first && call.request) {
      message = *call.request;
    } else {
      more = co_await Operation([&](void* tag) { call.stream.Read(&message, tag); });
    }
    if (relay->ended) co_return;
    if (!more) break;
    const bool sent = co_await Operation([&](void* tag) { relay->upstream->Write(message, tag); });
    if (!sent || relay->ended) co_return;
  }
  co_await Operation([&](void* tag) { relay->upstream->WritesDone(tag); });
}

}  // namespace cristat::serve
