#include "agent/kube/serving_certificate.h"

#include <unistd.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "agent/net/self_signed.h"
#include "agent/net/tls.h"

namespace cristat::kube {

bool AwaitsKubeletCertificate(const std::string& path) {
  return path.ends_with("/kubelet-server-current.pem") && access(path.c_str(), F_OK) != 0 &&
         errno == ENOENT;
}

absl::StatusOr<net::ReloadedTls> LoadServingCertificate(const HttpsOptions& options) {
  net::Credential chain{.path = options.tls_cert_file};
  net::Credential key{.path = options.tls_private_key_file};
  if (chain.empty() != key.empty()) {
    return absl::InvalidArgumentError(
        key.empty() ? absl::StrCat("--tls-cert-file ", chain.path, ": needs --tls-private-key-file")
                    : absl::StrCat("--tls-private-key-file ", key.path, ": needs --tls-cert-file"));
  }
  const auto parse = [](const auto& pem) { return net::ServerContext(pem[0], pem[1]); };
  const std::string name =
      absl::StrCat("--tls-cert-file ", chain.path, " with --tls-private-key-file ", key.path);
  if (!chain.empty() && !AwaitsKubeletCertificate(chain.path)) {
    return net::ReloadedTls::Load(name, {chain, key}, parse);
  }
  auto own = net::SelfSignedContext(options.node_name);
  if (!own.ok()) return net::Annotate(absl::StrCat("--https ", options.https), own.status());
  std::vector<net::Credential> awaited;
  if (!chain.empty()) awaited = {chain, key};
  return net::ReloadedTls::Await(name, net::ReloadedTls::ReaderOf(awaited), parse, *std::move(own));
}

}  // namespace cristat::kube
