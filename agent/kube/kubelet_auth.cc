#include "agent/kube/kubelet_auth.h"

#include "absl/strings/str_cat.h"
#include "agent/kube/api_config.h"
#include "agent/kube/serving_certificate.h"
#include "agent/net/errors.h"
#include "agent/net/tls.h"

namespace cristat::kube {
namespace {

using ClientCas = net::Reloaded<net::Owned<X509_STORE>>;

class KubeletPolicy : public AccessPolicy {
 public:
  KubeletPolicy(std::string node_name, ClientCas client_cas)
      : node_name_(std::move(node_name)), client_cas_(std::move(client_cas)) {}

  std::optional<User> Identify(const SSL* session, const net::Headers& /*headers*/) override {
    const auto subject = net::VerifiedClient(session, client_cas_.Get().get());
    if (!subject) return std::nullopt;
    return User{.name = subject->common_name, .groups = subject->organizations};
  }

  Action ActionOf(const net::Request& request) const override {
    const absl::string_view subresource = Subresource(request.path);
    return {.verb = request.is_post ? "create" : "get",
            .version = "v1",
            .resource = "nodes",
            .subresource = std::string{subresource},
            .name = node_name_,
            .wider_subresource = subresource == "pods" ? "proxy" : ""};
  }

  net::Response Refusal(unsigned status, absl::string_view message) const override {
    return net::TextResponse(status, message);
  }

 private:
  const std::string node_name_;
  ClientCas client_cas_;  // Holds null without --client-ca-file.
};

absl::StatusOr<ClientCas> LoadClientCas(const std::string& path) {
  return ClientCas::Load(absl::StrCat("--client-ca-file ", path), {net::Credential{.path = path}},
                         [](const auto& pem) {
                           return pem[0].empty() ? net::Owned<X509_STORE>()
                                                 : net::TrustStore(pem[0]);
                         });
}

}  // namespace

absl::StatusOr<std::unique_ptr<DelegatedAuth>> MakeKubeletAuth(boost::asio::io_context& io,
                                                               const HttpsOptions& options,
                                                               const ReviewLimits& limits) {
  const std::string flag = "--https " + options.https;
  if (options.node_name.empty()) return absl::InvalidArgumentError(flag + ": needs --node-name");
  auto serving = LoadServingCertificate(options);
  if (!serving.ok()) return serving.status();
  auto client_cas = LoadClientCas(options.client_ca_file);
  if (!client_cas.ok()) return client_cas.status();
  const absl::StatusOr<ApiConfig> config = FindApiServer(options.kubeconfig);
  if (!config.ok()) {
    return options.kubeconfig.empty() ? net::Annotate(flag, config.status()) : config.status();
  }
  absl::StatusOr<ApiClient> api = ApiClient::Create(io, *config);
  if (!api.ok()) return api.status();
  return std::make_unique<DelegatedAuth>(
      io, std::make_unique<KubeletPolicy>(options.node_name, *std::move(client_cas)), limits,
      *std::move(serving), *std::move(api));
}

}  // namespace cristat::kube
