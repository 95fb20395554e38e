#include "agent/kube/api_client.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "agent/net/io_thread.h"
#include "agent/net/tls.h"

namespace cristat::kube {
namespace {

constexpr size_t kMaxTokenBytes = 32 << 10;  // Beast throws on a header field of 64 KiB.

}  // namespace

absl::StatusOr<std::string> ParseToken(absl::string_view text) {
  const absl::string_view token = absl::StripAsciiWhitespace(text);
  if (token.empty() != text.empty() ||
      !std::all_of(token.begin(), token.end(), absl::ascii_isgraph) ||
      token.size() > kMaxTokenBytes) {
    return absl::InvalidArgumentError("expected one word of printable ASCII, of at most 32 KiB");
  }
  return std::string{token};
}

ApiClient::ApiClient(net::HttpsClient client, ApiConfig config, net::ReloadedTls tls,
                     net::Reloaded<std::string> token)
    : client_(std::move(client)),
      config_(std::move(config)),
      tls_(std::move(tls)),
      token_(std::move(token)) {}

absl::StatusOr<ApiClient> ApiClient::Create(boost::asio::io_context& io, const ApiConfig& config,
                                            size_t max_idle) {
  auto tls =
      net::ReloadedTls::Load(absl::StrCat("certificates of ", config.origin),
                             {config.ca, config.client_certificate, config.client_key},
                             [skips = config.skips_verification](const auto& pem) {
                               auto context = net::ClientContext(pem[0], pem[1], pem[2]);
                               if (context.ok() && skips)
                                 SSL_CTX_set_verify(context->get(), SSL_VERIFY_NONE, nullptr);
                               return context;
                             });
  if (!tls.ok()) return tls.status();
  auto token =
      net::Reloaded<std::string>::Load(absl::StrCat("token of ", config.origin), {config.token},
                                       [](const auto& texts) { return ParseToken(texts[0]); });
  if (!token.ok()) return token.status();
  return ApiClient({io, max_idle}, config, *std::move(tls), *std::move(token));
}

void AwaitApiClient(boost::asio::io_context& io, const std::string& kubeconfig,
                    const std::function<void(absl::StatusOr<ApiClient>)>& on_attempt,
                    Duration delay) {
  net::RunAfter(io, delay, [&io, kubeconfig, on_attempt] {
    const absl::StatusOr<ApiConfig> config = FindApiServer(kubeconfig);
    absl::StatusOr<ApiClient> api = config.ok() ? ApiClient::Create(io, *config) : config.status();
    if (!api.ok()) AwaitApiClient(io, kubeconfig, on_attempt, 1s);
    on_attempt(std::move(api));
  });
}

net::HttpsRequest ApiClient::Request(absl::string_view path, Duration timeout) const {
  return {.peer = "the API server",
          .server = config_.server,
          .tls_server_name = config_.tls_server_name,
          .path = std::string{path},
          .headers = {{"Accept", "application/json"}},
          .timeout = timeout};
}

void ApiClient::Send(net::HttpsRequest request, Callback done) {
  request.headers.emplace_back("User-Agent", "cristat");
  if (const std::string& token = token_.Get(); !token.empty()) {
    request.headers.emplace_back("Authorization", "Bearer " + token);
  }
  client_.Send(tls_.Get().get(), std::move(request), std::move(done));
}

void ApiClient::Post(absl::string_view path, absl::string_view json, Duration timeout,
                     Callback done) {
  net::HttpsRequest request = Request(path, timeout);
  request.headers.emplace_back("Content-Type", "application/json");
  request.body = std::string{json};
  request.max_reply_bytes = 4 << 20;  // The reply to a review has all the groups of its user.
  Send(std::move(request), std::move(done));
}

}  // namespace cristat::kube
