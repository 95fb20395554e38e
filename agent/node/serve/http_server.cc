#include "agent/node/serve/http_server.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/kube/kubelet_auth.h"
#include "agent/net/errors.h"

namespace cristat::serve {
namespace {

absl::Status ListenPlain(net::Server& server, const HttpOptions& options) {
  const std::string name = absl::StrCat("--http ", options.http);
  const absl::StatusOr<net::ListenAddress> address = net::ParseListenAddress(options.http);
  if (!address.ok()) return net::Annotate(name, address.status());
  if (!address->loopback && !options.http_allow_remote) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, ": not a loopback address, and plain HTTP checks no credential; ",
                     "use --https, or add --http-allow-remote"));
  }
  return server.Listen(name, *address, nullptr);
}

absl::Status ListenSecure(net::Server& server, const kube::HttpsOptions& options,
                          const HttpLimits& limits) {
  const std::string name = absl::StrCat("--https ", options.https);
  const absl::StatusOr<net::ListenAddress> address = net::ParseListenAddress(options.https);
  if (!address.ok()) return net::Annotate(name, address.status());
  auto access = kube::MakeKubeletAuth(server.io(), options, limits);
  return access.ok() ? server.Listen(name, *address, *std::move(access)) : access.status();
}

}  // namespace

HttpLimits HttpLimits::Within(std::optional<uint64_t> memory_limit) {
  HttpLimits limits;
  if (memory_limit) limits.body_bytes = std::min(limits.body_bytes, *memory_limit / 8);
  return limits;
}

absl::StatusOr<std::unique_ptr<net::Server>> StartHttpServer(const HttpOptions& options,
                                                             const HttpLimits& limits,
                                                             net::Handler handler) {
  const kube::HttpsOptions& secure = options.secure;
  for (const auto& [flag, file] :
       {std::pair("--tls-cert-file ", secure.tls_cert_file),
        std::pair("--tls-private-key-file ", secure.tls_private_key_file),
        std::pair("--client-ca-file ", secure.client_ca_file)}) {
    if (secure.https.empty() && !file.empty()) {
      return absl::InvalidArgumentError(
          absl::StrCat(flag, file, ": has no effect without --https"));
    }
  }
  if (options.http.empty() && secure.https.empty()) return nullptr;
  try {
    auto server = std::make_unique<net::Server>(
        limits, std::set<std::string>{"/healthz", "/readyz"}, std::move(handler));
    absl::Status status;
    if (!options.http.empty()) status = ListenPlain(*server, options);
    if (!secure.https.empty() && status.ok()) status = ListenSecure(*server, secure, limits);
    if (!status.ok()) return status;
    server->Start();
    return server;
  } catch (const std::exception& error) {
    return absl::UnavailableError(absl::StrCat("cannot start the HTTP server: ", error.what()));
  }
}

}  // namespace cristat::serve
