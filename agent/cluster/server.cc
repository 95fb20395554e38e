#include "agent/cluster/server.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "agent/cluster/agents/push_server.h"
#include "agent/cluster/client_policy.h"
#include "agent/cluster/metrics/coverage.h"
#include "agent/cluster/registration/registrar.h"
#include "agent/cluster/routes.h"
#include "agent/kube/serving_certificate.h"
#include "agent/net/errors.h"
#include "agent/net/io_thread.h"
#include "agent/net/server.h"
#include "agent/net/text_response.h"

namespace cristat::cluster {
namespace {

// The rates and the lifetime are those of Kubernetes' own extension API servers.
constexpr kube::ReviewLimits kReviewLimits{.review_waiters = 512,
                                           .reviews_per_second = 200,
                                           .review_burst = 400,
                                           .cached_verdicts = 8192,
                                           .max_verdict_lifetime = 10s};

// A list of 150,000 pods takes some 60 MiB. The aggregator sends a header for each group of a user,
// and Kubernetes' own servers take 1 MiB of those.
constexpr net::Limits kHttpLimits{
    .header_bytes = 1 << 20, .connections = 1024, .requests = 512, .body_bytes = 256 << 20};

// ServerOptions, checked and parsed.
struct Settings {
  net::ListenAddress https;
  net::ListenAddress push;
  std::string agent_user;
  Duration window{};
  std::vector<const MetricsApi*> apis;
  std::vector<std::string> address_types;
  std::optional<Registrar::Options> registrar;
};

absl::Status BadFlag(const char* flag, absl::string_view value, absl::string_view expected) {
  return absl::InvalidArgumentError(absl::StrCat(flag, " ", value, ": expected ", expected));
}

absl::StatusOr<std::optional<Registrar::Options>> ParseRegistrarOptions(
    const ServerOptions& options, const std::vector<const MetricsApi*>& apis) {
  if (options.register_service.empty()) {
    if (options.tls_secret.empty() && options.tls_ca_file.empty() &&
        options.inject_ca_from.empty() && !options.take_over) {
      return std::nullopt;
    }
    return absl::InvalidArgumentError(
        "--tls-secret, --tls-ca-file, --inject-ca-from and --take-over need --register-service");
  }
  const std::vector<std::string> service =
      absl::StrSplit(options.register_service, '/', absl::SkipEmpty());
  if (service.size() != 2) {
    return BadFlag("--register-service", options.register_service, "NAMESPACE/NAME");
  }
  if (options.tls_secret.empty() && options.tls_ca_file.empty()) {
    return absl::InvalidArgumentError("--register-service: needs --tls-secret or --tls-ca-file");
  }
  return Registrar::Options{
      .namespace_name = service[0],
      .service = service[1],
      .apis = apis,
      .secret = options.tls_secret,
      .files = {options.tls_cert_file, options.tls_private_key_file, options.tls_ca_file},
      .inject_ca_from = options.inject_ca_from,
      .takes_over = options.take_over,
      .pod_name = options.pod_name};
}

absl::StatusOr<Settings> ParseOptions(const ServerOptions& options) {
  const auto https = net::ParseListenAddress(options.https);
  if (!https.ok()) return net::Annotate("--https " + options.https, https.status());
  const auto push = net::ParseListenAddress(options.push);
  if (!push.ok()) return net::Annotate("--push " + options.push, push.status());
  const std::vector<std::string> account =
      absl::StrSplit(options.agent_account, '/', absl::SkipEmpty());
  if (account.size() != 2)
    return BadFlag("--agent-account", options.agent_account, "NAMESPACE/NAME");
  absl::Duration window;
  if (!absl::ParseDuration(options.window, &window) || window < absl::FromChrono(kMinWindow) ||
      window > absl::FromChrono(kMaxWindow)) {
    return BadFlag("--window", options.window, "from 1s to 60s");
  }
  Settings settings{*https, *push,
                    absl::StrCat("system:serviceaccount:", account[0], ":", account[1]),
                    absl::ToChronoMilliseconds(window)};
  for (const absl::string_view name : absl::StrSplit(options.apis, ',')) {
    const MetricsApi* api = name == "resource"   ? &kResourceMetrics
                            : name == "custom"   ? &kCustomMetrics
                            : name == "external" ? &kExternalMetrics
                            : name == "queries"  ? &kQueries
                                                 : nullptr;
    if (api == nullptr) {
      return BadFlag("--apis", options.apis, "any of resource, custom, external and queries");
    }
    settings.apis.push_back(api);
  }
  for (const absl::string_view type :
       absl::StrSplit(options.kubelet_preferred_address_types, ',')) {
    if (type != "InternalIP" && type != "ExternalIP" && type != "InternalDNS" &&
        type != "ExternalDNS" && type != "Hostname") {
      return BadFlag("--kubelet-preferred-address-types", type,
                     "InternalIP, ExternalIP, InternalDNS, ExternalDNS or Hostname");
    }
    settings.address_types.emplace_back(type);
  }
  if (options.kubelet_insecure_tls && !options.kubelet_certificate_authority.empty()) {
    return absl::InvalidArgumentError(
        "--kubelet-insecure-tls: cannot be used with --kubelet-certificate-authority");
  }
  if (options.tls_cert_file.empty() && options.tls_secret.empty()) {
    return absl::InvalidArgumentError(
        "--tls-cert-file is needed, or --tls-secret, because agents verify the server");
  }
  auto registrar = ParseRegistrarOptions(options, settings.apis);
  if (!registrar.ok()) return registrar.status();
  settings.registrar = *std::move(registrar);
  return settings;
}

kube::ApiConfig ForKubelets(kube::ApiConfig config, const ServerOptions& options) {
  config.origin = "the kubelets' client";
  config.skips_verification = options.kubelet_insecure_tls;
  if (!options.kubelet_certificate_authority.empty()) {
    config.origin = "--kubelet-certificate-authority";
    config.ca = {.path = options.kubelet_certificate_authority};
  }
  return config;
}

}  // namespace

struct Server::Parts {
  Parts() = default;
  Parts(const Parts&) = delete;
  ~Parts() {
    queries.Stop();
    https.reset();
  }

  absl::Status Start(const ServerOptions& options, const Settings& settings,
                     const kube::ApiConfig& config) {
    auto client = kube::ApiClient::Create(io, config);
    if (!client.ok()) return client.status();
    api.emplace(*std::move(client));
    if (settings.registrar) {
      auto started = Registrar::Start(io, *api, *settings.registrar, cluster, health);
      if (!started.ok()) return started.status();
      registrar = *std::move(started);
    }
    if (absl::Status status = ListenHttps(options, settings, config); !status.ok()) return status;

    auto kubelets = kube::ApiClient::Create(io, ForKubelets(config, options));
    if (!kubelets.ok()) return kubelets.status();
    coverage.emplace(io, *api, *std::move(kubelets), settings.address_types, settings.window,
                     cluster, health);

    auto certificate = LoadCertificate(options);
    if (!certificate.ok()) return certificate.status();
    auto started = PushServer::Start({"--push " + options.push, settings.push, settings.window,
                                      settings.agent_user, kReviewLimits},
                                     *std::move(certificate), config, cluster, health);
    if (!started.ok()) return started.status();
    push = *std::move(started);

    queries.Start(*push);
    https->Start();
    thread.emplace("watch", io);
    return absl::OkStatus();
  }

  absl::Status ListenHttps(const ServerOptions& options, const Settings& settings,
                           const kube::ApiConfig& config) {
    auto serving = LoadCertificate(options);
    if (!serving.ok()) return serving.status();
    https.emplace(kHttpLimits, std::set<std::string>{"/healthz", "/livez", "/readyz"},
                  std::bind_front(&Parts::Handle, this));
    auto for_watch = kube::ApiClient::Create(https->io(), config);
    auto for_reviews = kube::ApiClient::Create(https->io(), config, kube::kIdleReviewConnections);
    if (!for_watch.ok()) return for_watch.status();
    if (!for_reviews.ok()) return for_reviews.status();
    auto policy =
        std::make_unique<ClientPolicy>(https->io(), *std::move(for_watch), health.knows_client_cas);
    return https->Listen(
        "--https " + options.https, settings.https,
        std::make_unique<kube::DelegatedAuth>(std::move(policy), kReviewLimits, *std::move(serving),
                                              *std::move(for_reviews)));
  }

  absl::StatusOr<net::ReloadedTls> LoadCertificate(const ServerOptions& options) const {
    if (registrar) return registrar->ServingContext();
    return kube::LoadServingCertificate(
        {options.https, options.tls_cert_file, options.tls_private_key_file});
  }

  net::Response Handle(const net::Request& request) const {
    if (request.path == "/readyz" && registrar && !registrar->is_trusted()) {
      return net::TextResponse(503, "it is starting");
    }
    return routes->Handle(request);
  }

  ServerHealth health;
  Cluster cluster;
  Queries queries{cluster, health};
  std::optional<Routes> routes;
  std::optional<net::Server> https;

  // The watches and the scrapes have a thread that no client waits for.
  boost::asio::io_context io{1};
  std::optional<kube::ApiClient> api;
  std::optional<Coverage> coverage;
  std::unique_ptr<Registrar> registrar;
  std::optional<net::IoThread> thread;

  std::unique_ptr<PushServer> push;
};

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options,
                                                      std::function<OwnUsage()> own_usage) {
  const absl::StatusOr<Settings> settings = ParseOptions(options);
  if (!settings.ok()) return settings.status();
  const absl::StatusOr<kube::ApiConfig> config = kube::FindApiServer(options.kubeconfig);
  if (!config.ok()) return config.status();
  auto parts = std::make_unique<Parts>();
  if (std::ranges::count(settings->apis, &kQueries) > 0) {
    parts->cluster.namespace_ages = std::make_unique<NamespaceAges>();
  }
  parts->routes.emplace(settings->apis, parts->cluster, parts->queries, parts->health,
                        std::move(own_usage));
  if (absl::Status status = parts->Start(options, *settings, *config); !status.ok()) return status;
  return std::unique_ptr<Server>(new Server(std::move(parts)));
}

Server::Server(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Server::~Server() = default;

void Server::BeginToStop() { parts_->health.is_stopping = true; }

}  // namespace cristat::cluster
