#include "agent/kube/api_client.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "agent/net/tls.h"

namespace cristat::kube {
namespace {

constexpr size_t kMostTokenBytes = 32 << 10;  // Beast throws on a header field of 64 KiB.

absl::StatusOr<std::string> ParseToken(const std::vector<std::string>& texts) {
  const absl::string_view token = absl::StripAsciiWhitespace(texts[0]);
  if (token.empty() != texts[0].empty() ||
      !std::all_of(token.begin(), token.end(), absl::ascii_isgraph) ||
      token.size() > kMostTokenBytes) {
    return absl::InvalidArgumentError("expected one word of printable ASCII, of at most 32 KiB");
  }
  return std::string{token};
}

}  // namespace

ApiClient::ApiClient(boost::asio::io_context& io, ApiConfig config,
                     net::Reloaded<net::Owned<SSL_CTX>> tls, net::Reloaded<std::string> token)
    : io_(&io), config_(std::move(config)), tls_(std::move(tls)), token_(std::move(token)) {}

absl::StatusOr<ApiClient> ApiClient::Create(boost::asio::io_context& io, const ApiConfig& config) {
  auto tls = net::Reloaded<net::Owned<SSL_CTX>>::Load(
      absl::StrCat("certificates of ", config.origin),
      {config.ca, config.client_certificate, config.client_key},
      [](const auto& pem) { return net::ClientContext(pem[0], pem[1], pem[2]); });
  if (!tls.ok()) return tls.status();
  auto token = net::Reloaded<std::string>::Load(absl::StrCat("token of ", config.origin),
                                                {config.token}, ParseToken);
  if (!token.ok()) return token.status();
  return ApiClient(io, config, *std::move(tls), *std::move(token));
}

void ApiClient::Post(absl::string_view path, absl::string_view json, Clock::duration timeout,
                     Callback done) {
  net::HttpsPost post{.peer = "the API server",
                      .server = config_.server,
                      .tls_server_name = config_.tls_server_name,
                      .path = std::string{path},
                      .headers = {{"User-Agent", "cristat"},
                                  {"Accept", "application/json"},
                                  {"Content-Type", "application/json"}},
                      .body = std::string{json},
                      .timeout = timeout};
  if (const std::string& token = token_.Get(); !token.empty())
    post.headers.emplace_back("Authorization", "Bearer " + token);
  net::Post(*io_, tls_.Get().get(), post, std::move(done));
}

}  // namespace cristat::kube
