#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "agent/base/clock.h"
#include "agent/base/mutex.h"

namespace grpc {
class Channel;
class ChannelArguments;
}  // namespace grpc

namespace cristat::runtime {

inline constexpr absl::string_view kRuntimeService = "/runtime.v1.RuntimeService/";
inline constexpr absl::string_view kImageService = "/runtime.v1.ImageService/";
inline constexpr absl::string_view kAgentService = "/cristat.v1.Agent/";

// In bytes. Twice what kubelet and containerd accept, so that their limits are the ones that apply.
inline constexpr int kMaxMessageBytes = 32 << 20;
// In bytes. A runtime's error text, which can be long, travels as metadata.
inline constexpr int kMaxMetadataBytes = 1 << 20;
// The bytes of a stream that gRPC reads from the runtime before it is asked to.
inline constexpr int kStreamReadAheadBytes = 1 << 20;

// cristat's own calls carry a random ID of the process in this header. If a call arrives with this
// process's ID, its runtime endpoint leads back to itself.
inline constexpr absl::string_view kInstanceHeader = "cristat-instance";
const std::string& InstanceId();

// Call once, before gRPC is used.
void ConfigureGrpc();

grpc::ChannelArguments ChannelArguments();

// A connection of its own to the runtime's socket, made again whenever it is lost.
std::shared_ptr<grpc::Channel> Connect(const std::string& socket_path);

// Makes cristat's own gRPC calls to the socket of a runtime or an agent, as opposed to those that
// it forwards. They block, and any thread may make them.
class Client {
 public:
  explicit Client(std::string socket_path);

  const std::string& socket_path() const { return socket_path_; }

  // Sends `requests`, a few at a time, each with `timeout`, and passes on each reply as it comes.
  void CallEach(absl::string_view service, absl::string_view method,
                const std::vector<std::string>& requests, Duration timeout,
                absl::FunctionRef<void(size_t, const absl::StatusOr<std::string>&)> take) const;

  template <typename Response>
  absl::StatusOr<Response> Call(absl::string_view service, absl::string_view method,
                                Duration timeout, const std::string& request = "") const {
    absl::StatusOr<Response> response;
    CallEach(service, method, {request}, timeout,
             [&](size_t, const auto& reply) { response = Decode<Response>(reply); });
    return response;
  }

  template <typename Response>
  static absl::StatusOr<Response> Decode(const absl::StatusOr<std::string>& reply) {
    if (!reply.ok()) return reply.status();
    Response response;
    if (!response.ParseFromString(*reply)) return absl::InternalError("malformed reply");
    return response;
  }

  // Returns how many calls of each method have been made.
  std::map<std::string, uint64_t> CallsMade() const;

  // Makes the calls under way, and all later ones, fail soon. For shutting down.
  void Close() { closed_ = true; }

 private:
  std::string socket_path_;
  std::shared_ptr<grpc::Channel> channel_;
  std::atomic<bool> closed_ = false;
  mutable Mutex mutex_;
  mutable std::map<std::string, uint64_t> calls_made_ ABSL_GUARDED_BY(mutex_);
};

// Returns the request of the status and stats calls.
std::string RequestFor(const std::string& id, bool verbose = false);

}  // namespace cristat::runtime
