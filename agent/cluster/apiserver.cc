#include "agent/cluster/apiserver.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "agent/base/log.h"
#include "agent/base/problems.h"
#include "agent/base/process.h"
#include "agent/base/time/times.h"
#include "agent/base/units.h"
#include "agent/base/version.h"
#include "agent/cluster/agents/push_server.h"
#include "agent/cluster/client_policy.h"
#include "agent/cluster/clock_vote.h"
#include "agent/cluster/metrics/usage_coverage.h"
#include "agent/cluster/registration/registrar.h"
#include "agent/cluster/routes.h"
#include "agent/cluster/scheduler/extender.h"
#include "agent/kube/serving_certificate.h"
#include "agent/net/errors.h"
#include "agent/net/io_thread.h"
#include "agent/net/server.h"
#include "agent/net/tls.h"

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

// ApiServerOptions, checked and parsed.
struct Settings {
  net::ListenAddress https;
  net::ListenAddress push;
  std::string agent_user;
  Duration window{};
  absl::Duration shutdown_delay;
  std::vector<const MetricsApi*> apis;
  std::vector<std::string> address_types;
  std::optional<Registrar::Options> registrar;
  ArchiveLimits archive;
  Duration min_history{};
  std::optional<Extender::Options> extender;
};

absl::Status BadFlag(const char* flag, absl::string_view value, absl::string_view expected) {
  return absl::InvalidArgumentError(absl::StrCat(flag, " ", value, ": expected ", expected));
}

absl::StatusOr<std::pair<std::string, std::string>> SplitName(const char* flag,
                                                              const std::string& value) {
  const std::vector<std::string> parts = absl::StrSplit(value, '/', absl::SkipEmpty());
  if (parts.size() != 2) return BadFlag(flag, value, "NAMESPACE/NAME");
  return std::pair(parts[0], parts[1]);
}

absl::StatusOr<std::optional<Registrar::Options>> ParseRegistrarOptions(
    const ApiServerOptions& options, const std::vector<const MetricsApi*>& apis) {
  if (options.register_service.empty()) {
    if (options.tls_secret.empty() && options.tls_ca_file.empty() &&
        options.inject_ca_from.empty() && !options.take_over) {
      return std::nullopt;
    }
    return absl::InvalidArgumentError(
        "--tls-secret, --tls-ca-file, --inject-ca-from and --take-over need --register-service");
  }
  const auto service = SplitName("--register-service", options.register_service);
  if (!service.ok()) return service.status();
  if (options.tls_secret.empty() && options.tls_ca_file.empty()) {
    return absl::InvalidArgumentError("--register-service: needs --tls-secret or --tls-ca-file");
  }
  return Registrar::Options{
      .namespace_name = service->first,
      .service = service->second,
      .apis = apis,
      .secret = options.tls_secret,
      .files = {options.tls_cert_file, options.tls_private_key_file, options.tls_ca_file},
      .inject_ca_from = options.inject_ca_from,
      .takes_over = options.take_over,
      .pod_name = options.pod_name};
}

absl::StatusOr<std::optional<Extender::Options>> ParseExtenderOptions(
    const ApiServerOptions& options) {
  if (options.extender.empty()) {
    if (options.extender_secret.empty()) return std::nullopt;
    return absl::InvalidArgumentError("--extender-secret: needs --extender");
  }
  const std::string name = "--extender " + options.extender;
  const auto address = net::ParseListenAddress(options.extender);
  if (!address.ok()) return net::Annotate(name, address.status());
  if (options.extender_secret.empty()) return Extender::Options{name, *address};
  const auto secret = SplitName("--extender-secret", options.extender_secret);
  if (!secret.ok()) return secret.status();
  return Extender::Options{name, *address,
                           kube::ObjectName{"v1", "Secret", secret->first, secret->second}};
}

absl::StatusOr<ArchiveLimits> ParseArchiveLimits(const ApiServerOptions& options) {
  const absl::StatusOr<Duration> retention = ParseDuration(options.archive_retention);
  if (!retention.ok() || *retention < 1h || *retention > 3650 * 24h) {
    return BadFlag("--archive-retention", options.archive_retention, "from 1h to 3650d");
  }
  const Count size = ParseQuantity(options.archive_size);
  if (size < uint64_t{64} << 20) {
    return BadFlag("--archive-size", options.archive_size, "at least 64Mi, such as 50Gi");
  }
  return ArchiveLimits{*retention, *size};
}

absl::StatusOr<Settings> ParseOptions(const ApiServerOptions& options) {
  absl::Duration delay;
  if (!absl::ParseDuration(options.shutdown_delay, &delay) || delay < absl::ZeroDuration() ||
      delay > absl::Minutes(10)) {
    return BadFlag("--shutdown-delay", options.shutdown_delay, "from 0s to 10m");
  }
  const auto https = net::ParseListenAddress(options.https);
  if (!https.ok()) return net::Annotate("--https " + options.https, https.status());
  const auto push = net::ParseListenAddress(options.push);
  if (!push.ok()) return net::Annotate("--push " + options.push, push.status());
  const auto account = SplitName("--agent-account", options.agent_account);
  if (!account.ok()) return account.status();
  absl::Duration window;
  if (!absl::ParseDuration(options.window, &window) || window < absl::FromChrono(kMinWindow) ||
      window > absl::FromChrono(kMaxWindow)) {
    return BadFlag("--window", options.window, "from 1s to 60s");
  }
  Settings settings{*https, *push,
                    absl::StrCat("system:serviceaccount:", account->first, ":", account->second),
                    absl::ToChronoMilliseconds(window), delay};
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
  if (!options.archive.empty() && std::ranges::count(settings.apis, &kQueries) == 0) {
    return absl::InvalidArgumentError("--archive: needs queries among --apis");
  }
  const absl::StatusOr<ArchiveLimits> archive = ParseArchiveLimits(options);
  if (!archive.ok()) return archive.status();
  settings.archive = *archive;
  const absl::StatusOr<Duration> min_history = ParseDuration(options.advice_min_history);
  if (!min_history.ok() || *min_history > 30 * 24h) {
    return BadFlag("--advice-min-history", options.advice_min_history, "a length of up to 30d");
  }
  settings.min_history = *min_history;
  auto registrar = ParseRegistrarOptions(options, settings.apis);
  if (!registrar.ok()) return registrar.status();
  settings.registrar = *std::move(registrar);
  auto extender = ParseExtenderOptions(options);
  if (!extender.ok()) return extender.status();
  settings.extender = *std::move(extender);
  return settings;
}

kube::ApiConfig ForKubelets(kube::ApiConfig config, const ApiServerOptions& options) {
  config.origin = "the kubelets' client";
  config.skips_verification = options.kubelet_insecure_tls;
  if (!options.kubelet_certificate_authority.empty()) {
    config.origin = "--kubelet-certificate-authority";
    config.ca = {.path = options.kubelet_certificate_authority};
  }
  return config;
}

// The parts of one replica. It serves from Start until it is destroyed.
class Server {
 public:
  // `options` and `settings` must outlive it.
  Server(const ApiServerOptions& options, const Settings& settings,
         std::function<OwnUsage()> read_own_usage)
      : options_(options),
        settings_(settings),
        routes_(settings.apis, cluster_, queries_, reports_, health_, std::move(read_own_usage)) {}
  Server(const Server&) = delete;
  ~Server() {
    queries_.Stop();
    reports_.Stop();
    ledger_.Stop();
    archive_.Stop();
    https_.reset();
    extender_.reset();
  }

  absl::Status Start() {
    const absl::StatusOr<kube::ApiConfig> config = kube::FindApiServer(options_.kubeconfig);
    if (!config.ok()) return config.status();
    auto client = kube::ApiClient::Create(io_, *config);
    if (!client.ok()) return client.status();
    api_.emplace(*std::move(client));
    if (settings_.registrar) {
      registrar_.emplace(io_, *api_, *settings_.registrar, cluster_, health_);
      if (absl::Status status = registrar_->Start(); !status.ok()) return status;
    }
    if (absl::Status status = ListenHttps(*config); !status.ok()) return status;

    auto kubelets = kube::ApiClient::Create(io_, ForKubelets(*config, options_));
    if (!kubelets.ok()) return kubelets.status();
    coverage_.emplace(io_, *api_, *std::move(kubelets), settings_.address_types, settings_.window,
                      cluster_, health_,
                      UsageCoverage::Needs{Serves(kCustomMetrics) || Serves(kExternalMetrics),
                                           settings_.extender ? &placements_ : nullptr});

    auto certificate = LoadCertificate();
    if (!certificate.ok()) return certificate.status();
    push_.emplace(settings_.agent_user, settings_.window, *std::move(certificate), cluster_,
                  health_);
    absl::Status status =
        push_->Start("--push " + options_.push, settings_.push, *config, kReviewLimits);
    if (!status.ok()) return status;

    if (status = StartExtender(*config); !status.ok()) return status;
    if (Serves(kQueries)) {
      clock_vote_.emplace(io_, *api_, cluster_);
      if (status = store_.Start(*config, cluster_, health_); !status.ok()) return status;
      ledger_.Start(*push_);
      archive_.Start(*push_);
      if (status = StartReports(); !status.ok()) return status;
    }
    queries_.Start(*push_);
    https_->Start();
    thread_.emplace("watch", io_);
    return absl::OkStatus();
  }

  // Makes the readiness probe fail. Requests are still answered.
  void BeginToStop() { health_.is_stopping = true; }

 private:
  absl::Status ListenHttps(const kube::ApiConfig& config) {
    auto serving = LoadCertificate();
    if (!serving.ok()) return serving.status();
    https_.emplace(kHttpLimits, std::set<std::string>{"/healthz", "/livez", "/readyz"},
                   std::bind_front(&Server::Handle, this));
    auto for_watch = kube::ApiClient::Create(https_->io(), config);
    auto for_reviews = kube::ApiClient::Create(https_->io(), config, kube::kIdleReviewConnections);
    if (!for_watch.ok()) return for_watch.status();
    if (!for_reviews.ok()) return for_reviews.status();
    auto policy = std::make_unique<ClientPolicy>(https_->io(), *std::move(for_watch),
                                                 health_.knows_client_cas);
    return https_->Listen(
        "--https " + options_.https, settings_.https,
        std::make_unique<kube::DelegatedAuth>(https_->io(), std::move(policy), kReviewLimits,
                                              *std::move(serving), *std::move(for_reviews)));
  }

  bool Serves(const MetricsApi& api) const { return std::ranges::count(settings_.apis, &api) > 0; }

  absl::Status StartExtender(const kube::ApiConfig& config) {
    if (!settings_.extender) return absl::OkStatus();
    auto serving = LoadCertificate();
    if (!serving.ok()) return serving.status();
    return extender_.emplace(placements_, health_)
        .Start(*settings_.extender, config, *std::move(serving));
  }

  absl::Status StartReports() {
    absl::StatusOr<net::ReloadedTls> loaded = LoadCertificate();
    if (!loaded.ok()) return loaded.status();
    const auto expiry = [served = std::make_shared<net::ReloadedTls>(*std::move(loaded))] {
      return net::ExpiryOf(served->Get().get());
    };
    reports_.Start({&io_, &*api_, expiry, settings_.min_history});
    return absl::OkStatus();
  }

  absl::StatusOr<net::ReloadedTls> LoadCertificate() const {
    if (registrar_) return registrar_->ServingContext();
    return kube::LoadServingCertificate(
        {options_.https, options_.tls_cert_file, options_.tls_private_key_file});
  }

  net::Response Handle(const net::Request& request) const {
    if (request.path == "/readyz" && registrar_ && !registrar_->is_trusted()) {
      return net::TextResponse(503, "it is starting");
    }
    return routes_.Handle(request);
  }

  const ApiServerOptions& options_;
  const Settings& settings_;
  ServerHealth health_;
  Cluster cluster_;
  Store store_;
  Ledger ledger_{cluster_, store_, health_};
  Archive archive_{options_.archive, cluster_, health_, settings_.archive};
  Queries queries_{cluster_, ledger_, archive_, health_};
  Reports reports_{cluster_, ledger_, queries_, health_};
  const Routes routes_;
  std::optional<net::Server> https_;
  Placements placements_{cluster_};
  std::optional<Extender> extender_;

  // The watches and the scrapes have a thread that no client waits for.
  boost::asio::io_context io_{1};
  std::optional<kube::ApiClient> api_;
  std::optional<UsageCoverage> coverage_;
  std::optional<ClockVote> clock_vote_;
  std::optional<Registrar> registrar_;
  std::optional<net::IoThread> thread_;

  std::optional<PushServer> push_;
};

}  // namespace
}  // namespace cristat::cluster

absl::Status cristat::ServeApis(const ApiServerOptions& options,
                                std::function<OwnUsage()> read_own_usage) {
  const absl::StatusOr<cluster::Settings> settings = cluster::ParseOptions(options);
  if (!settings.ok()) return settings.status();
  const sigset_t stop_signals = PrepareToServe();
  RaiseDescriptorLimit();  // Each node takes one.
  cluster::Server server(options, *settings, std::move(read_own_usage));
  if (absl::Status status = server.Start(); !status.ok()) return status;
  Log(absl::StrCat("version ", kVersion, ", serving the ", options.apis, " APIs on https://",
                   options.https, ", and taking pushes on ", options.push));
  ProblemLogger problems;
  const timespec interval{.tv_sec = 2};
  while (sigtimedwait(&stop_signals, nullptr, &interval) < 0) problems.LogChanges();

  // Requests go on coming until every API server has learned that this replica is going.
  server.BeginToStop();
  const timespec rest = absl::ToTimespec(settings->shutdown_delay);
  sigtimedwait(&stop_signals, nullptr, &rest);
  ExitSoon();
  return absl::OkStatus();
}
