#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "agent/kube/api_config.h"
#include "agent/net/https_client.h"
#include "agent/net/reloaded.h"

namespace cristat::kube {

// Calls the API server over verified TLS, each time with the newest credentials. Only the I/O
// thread may call.
class ApiClient {
 public:
  using Callback = net::ReplyCallback;

  // Up to `max_idle` connections stay open between calls, which pays only if those are frequent.
  static absl::StatusOr<ApiClient> Create(boost::asio::io_context& io, const ApiConfig& config,
                                          size_t max_idle = 0);

  // Returns a GET of JSON from the API server, for the caller to adjust and send.
  net::HttpsRequest Request(absl::string_view path, Duration timeout) const;

  // Send and Post call `done` once, after they have returned and within the timeout.
  void Send(net::HttpsRequest request, Callback done);
  void Post(absl::string_view path, absl::string_view json, Duration timeout, Callback done);

 private:
  ApiClient(net::HttpsClient client, ApiConfig config, net::ReloadedTls tls,
            net::Reloaded<std::string> token);

  net::HttpsClient client_;
  ApiConfig config_;
  net::ReloadedTls tls_;
  net::Reloaded<std::string> token_;
};

// Makes a client from `kubeconfig`, or from the pod's service account if that is empty. Kubelet may
// not have written its kubeconfig yet, so this tries each second until it works. `on_attempt` gets
// each failure and at last the client, on the thread that runs `io`.
void AwaitApiClient(boost::asio::io_context& io, const std::string& kubeconfig,
                    const std::function<void(absl::StatusOr<ApiClient>)>& on_attempt,
                    Duration delay = 0s);

// Reads a bearer token, which may be empty, and refuses what a header cannot hold.
absl::StatusOr<std::string> ParseToken(absl::string_view text);

}  // namespace cristat::kube
