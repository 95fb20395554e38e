#include "agent/cri/forwarder.h"

#include "agent/cri/metadata.h"

namespace cristat::cri {
namespace {

using Metadata = std::multimap<grpc::string_ref, grpc::string_ref>;

// Returns whether there was any.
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

// It inherits the caller's deadline and cancellation.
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

}  // namespace

struct Forwarder::Relay {
  std::shared_ptr<Call> call;
  std::unique_ptr<grpc::ClientContext> context;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> upstream;
  bool ended = false;
};

Forwarder::Forwarder(const std::string& socket_path, grpc::CompletionQueue& queue,
                     std::function<void()> on_change)
    : runtime_(socket_path), queue_(queue), on_change_(std::move(on_change)) {}

void Forwarder::Forward(std::shared_ptr<Call> call) {
  if (grpc::Status status = runtime_.Connect(); !status.ok()) {
    Fail(std::move(call), std::move(status));
  } else if (call->method.shape == Method::Shape::kUnary && call->request) {
    ForwardUnary(std::move(call));
  } else {
    ForwardStream(std::move(call));
  }
}

// The same as a stream of one message each way, in one write each way instead of three.
Detached Forwarder::ForwardUnary(std::shared_ptr<Call> call) {
  const auto context = UpstreamContext(*call);
  const auto upstream = runtime_.stub().PrepareUnaryCall(context.get(), call->context.method(),
                                                         *call->request, &queue_);
  grpc::ByteBuffer reply;
  grpc::Status status;
  upstream->StartCall();
  co_await Operation([&](void* tag) { upstream->Finish(&reply, &status, tag); });
  runtime_.Note(status);
  if (call->method.effect == Method::Effect::kChangesContainers) on_change_();

  CopyHeaders(*context, *call);
  CopyTrailers(*context, *call);
  if (status.ok() && reply.Valid()) {
    co_await Operation([&](void* tag) { call->stream.WriteAndFinish(reply, {}, status, tag); });
  } else {
    co_await Operation([&](void* tag) { call->stream.Finish(status, tag); });
  }
}

Detached Forwarder::ForwardStream(std::shared_ptr<Call> call) {
  const auto relay = std::make_shared<Relay>();
  relay->call = call;
  relay->context = UpstreamContext(*call);
  relay->upstream =
      runtime_.stub().PrepareCall(relay->context.get(), call->context.method(), &queue_);
  auto& upstream = *relay->upstream;

  bool open = co_await Operation([&](void* tag) { upstream.StartCall(tag); });
  if (open) {
    RelayRequests(relay);
    open = co_await Operation([&](void* tag) { upstream.ReadInitialMetadata(tag); });
  }
  if (open && CopyHeaders(*relay->context, *call)) {
    co_await Operation([&](void* tag) { call->stream.SendInitialMetadata(tag); });
  }
  while (open) {
    grpc::ByteBuffer message;
    open = co_await Operation([&](void* tag) { upstream.Read(&message, tag); });
    if (!open) break;
    open = co_await Operation([&](void* tag) { call->stream.Write(message, tag); });
    if (!open) relay->context->TryCancel();
  }
  relay->ended = true;
  grpc::Status status;
  co_await Operation([&](void* tag) { upstream.Finish(&status, tag); });
  runtime_.Note(status);
  CopyTrailers(*relay->context, *call);
  co_await Operation([&](void* tag) { call->stream.Finish(status, tag); });
}

Detached Forwarder::RelayRequests(std::shared_ptr<Relay> relay) {
  Call& call = *relay->call;
  while (true) {
    grpc::ByteBuffer message;
    bool more = true;
    if (call.request) {
      message.Swap(&*call.request);
      call.request.reset();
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

}  // namespace cristat::cri
