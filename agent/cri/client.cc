#include "agent/cri/client.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <cstdlib>
#include <list>

#include "absl/random/random.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/synchronization/mutex.h"
#include "agent/base/log.h"
#include "agent/cri/bytes.h"
#include "agent/net/event_loop.h"
#include "proto/cri.pb.h"

namespace cristat::runtime {
namespace {

constexpr size_t kMaxConcurrentCalls = 8;
constexpr Duration kClosePollInterval = 200ms;

struct PendingCall {
  size_t index = 0;
  grpc::ClientContext context;
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> reader;
  grpc::ByteBuffer reply;
  grpc::Status status;

  absl::StatusOr<std::string> Result() const {
    if (status.ok()) return ToString(reply);
    return absl::Status(static_cast<absl::StatusCode>(status.error_code()), status.error_message());
  }
};

}  // namespace

const std::string& InstanceId() {
  static const auto* const mark =
      new std::string(absl::StrCat(absl::Hex(absl::Uniform<uint64_t>(absl::BitGen()))));
  return *mark;
}

void ConfigureGrpc() {
  // Debian's Abseil checks the order of locks each time that gRPC takes one.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // The CRI thread is always polling, so gRPC need not wake up to do it.
  setenv("GRPC_CLIENT_CHANNEL_BACKUP_POLL_INTERVAL_MS", "0", /*overwrite=*/1);
  // gRPC quotes headers that it finds fault with, and those may hold tokens.
  gpr_set_log_function([](gpr_log_func_args* entry) {
    if (absl::StartsWithIgnoreCase(entry->message, "assertion failed")) {
      Log(absl::StrCat(entry->file, ":", entry->line, ": ", entry->message));
    }
  });
}

grpc::ChannelArguments ChannelArguments() {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_MAX_METADATA_SIZE, kMaxMetadataBytes);
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, "localhost");
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // Whether a call may be made twice is for its sender to decide.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // The default waits up to two minutes to find that the runtime is back.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 400);
  // A local socket needs no probing of its bandwidth.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kStreamReadAheadBytes);
  return arguments;
}

std::shared_ptr<grpc::Channel> Connect(const std::string& socket_path) {
  const std::string uri_path =
      absl::StrReplaceAll(socket_path, {{"%", "%25"}, {"?", "%3F"}, {"#", "%23"}, {",", "%2C"}});
  return grpc::CreateCustomChannel("unix:" + uri_path, grpc::InsecureChannelCredentials(),
                                   ChannelArguments());
}

Client::Client(std::string socket_path)
    : socket_path_(std::move(socket_path)), channel_(Connect(socket_path_)) {}

void Client::CallEach(
    absl::string_view service, absl::string_view method, const std::vector<std::string>& requests,
    Duration timeout,
    absl::FunctionRef<void(size_t, const absl::StatusOr<std::string>&)> take) const {
  if (requests.empty()) return;
  {
    const MutexLock lock(mutex_);
    calls_made_[std::string{method}] += requests.size();
  }
  const std::string path = absl::StrCat(service, method);
  grpc::GenericStub stub(channel_);
  grpc::CompletionQueue queue;
  std::list<PendingCall> pending;
  for (size_t next = 0; next < requests.size() || !pending.empty();) {
    while (next < requests.size() && pending.size() < kMaxConcurrentCalls) {
      PendingCall& call = pending.emplace_back();
      call.index = next;
      call.context.set_deadline(net::GrpcDeadline(MonoNow() + timeout));
      call.context.AddMetadata(std::string{kInstanceHeader}, InstanceId());
      call.reader = stub.PrepareUnaryCall(&call.context, path, ToBuffer(requests[next++]), &queue);
      call.reader->StartCall();
      call.reader->Finish(&call.reply, &call.status, &call);
    }
    if (closed_) {
      for (PendingCall& call : pending) call.context.TryCancel();
    }
    void* tag = nullptr;
    bool ok = false;
    const gpr_timespec deadline = net::GrpcDeadline(MonoNow() + kClosePollInterval);
    if (queue.AsyncNext(&tag, &ok, deadline) != grpc::CompletionQueue::GOT_EVENT) continue;
    const auto* finished = static_cast<PendingCall*>(tag);
    take(finished->index, finished->Result());
    pending.remove_if([finished](const PendingCall& call) { return &call == finished; });
  }
}

std::map<std::string, uint64_t> Client::CallsMade() const {
  const MutexLock lock(mutex_);
  return calls_made_;
}

std::string RequestFor(const std::string& id, bool verbose) {
  v1::IdRequest request;
  request.set_id(id);
  request.set_verbose(verbose);
  return request.SerializeAsString();
}

}  // namespace cristat::runtime
