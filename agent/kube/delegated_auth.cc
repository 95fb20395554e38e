#include "agent/kube/delegated_auth.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/base/problems.h"
#include "agent/kube/api_config.h"
#include "agent/kube/serving_certificate.h"
#include "agent/net/errors.h"
#include "agent/net/text_response.h"
#include "agent/net/tls.h"

namespace cristat::kube {
namespace {

constexpr Reviewer::Kind kTokenReviews{.name = "TokenReview",
                                       .path = "/apis/authentication.k8s.io/v1/tokenreviews",
                                       .parse = ParseTokenReview,
                                       .granted_lifetime = std::chrono::minutes(2),
                                       .refused_lifetime = std::chrono::minutes(2)};
constexpr Reviewer::Kind kAccessReviews{
    .name = "SubjectAccessReview",
    .path = "/apis/authorization.k8s.io/v1/subjectaccessreviews",
    .parse = ParseAccessReview,
    .granted_lifetime = std::chrono::minutes(5),
    .refused_lifetime = std::chrono::seconds(30)};

absl::StatusOr<net::Reloaded<net::Owned<X509_STORE>>> LoadClientCas(const std::string& path) {
  return net::Reloaded<net::Owned<X509_STORE>>::Load(
      absl::StrCat("--client-ca-file ", path), {net::Credential{.path = path}},
      [](const auto& pem) {
        return pem[0].empty() ? net::Owned<X509_STORE>() : net::TrustStore(pem[0]);
      });
}

absl::StatusOr<ApiConfig> FindApiServer(const HttpsOptions& options) {
  if (!options.kubeconfig.empty()) return LoadKubeconfig(options.kubeconfig);
  absl::StatusOr<ApiConfig> config = InClusterConfig();
  if (!config.ok()) return net::About(absl::StrCat("--https ", options.https), config.status());
  return config;
}

void MarkAuthenticated(User& user) {
  const auto in = [&user](absl::string_view group) {
    return std::find(user.groups.begin(), user.groups.end(), group) != user.groups.end();
  };
  if (user.name == "system:anonymous" || in("system:unauthenticated")) return;
  if (!in("system:authenticated")) user.groups.emplace_back("system:authenticated");
}

// The cause of a failed review is for the log, not for strangers.
net::Response Undecided(const DelegatedAuth::Caller& caller, const absl::Status& failure,
                        unsigned status, absl::string_view line) {
  if (!absl::IsResourceExhausted(failure)) return net::TextResponse(status, line);
  ReportProblem(Problem::kReviews, absl::StrCat("a client at ", caller.address,
                                                " was turned away as ", failure.message()));
  return net::TextResponse(503, failure.message());
}

}  // namespace

absl::StatusOr<std::unique_ptr<DelegatedAuth>> DelegatedAuth::Create(boost::asio::io_context& io,
                                                                     const HttpsOptions& options,
                                                                     const ReviewLimits& limits) {
  if (options.node_name.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("--https ", options.https, ": needs --node-name"));
  }
  auto serving = LoadServingCertificate(options);
  if (!serving.ok()) return serving.status();
  auto client_cas = LoadClientCas(options.client_ca_file);
  if (!client_cas.ok()) return client_cas.status();
  const absl::StatusOr<ApiConfig> config = FindApiServer(options);
  if (!config.ok()) return config.status();
  absl::StatusOr<ApiClient> api = ApiClient::Create(io, *config);
  if (!api.ok()) return api.status();
  return std::make_unique<DelegatedAuth>(options.node_name, limits, *std::move(serving),
                                         *std::move(client_cas), *std::move(api));
}

DelegatedAuth::DelegatedAuth(std::string node_name, const ReviewLimits& limits,
                             net::Reloaded<net::Owned<SSL_CTX>> serving,
                             net::Reloaded<net::Owned<X509_STORE>> client_cas, ApiClient api)
    : node_name_(std::move(node_name)),
      serving_(std::move(serving)),
      client_cas_(std::move(client_cas)),
      api_(std::move(api)),
      tokens_(kTokenReviews, limits, api_),
      access_(kAccessReviews, limits, api_),
      refused_addresses_(limits.cached_verdicts, std::chrono::minutes(1)) {}

net::Owned<SSL> DelegatedAuth::NewSession() {
  return net::Owned<SSL>(SSL_new(serving_.Get().get()));
}

void DelegatedAuth::Check(const SSL* session, const Caller& caller, absl::string_view token,
                          const net::Request& request, Callback done) {
  const Permission wanted{request.is_post ? "create" : "get", Subresource(request.path)};
  // The certificate is verified at each request, so that an open connection outlives neither its
  // certificate nor its CA.
  if (X509_STORE* cas = client_cas_.Get().get()) {
    if (auto subject = net::VerifiedClient(session, cas)) {
      return Authorize(caller, {.name = subject->common_name, .groups = subject->organizations},
                       wanted, std::move(done));
    }
  }
  if (token.empty()) {
    return done(
        net::TextResponse(401, "Unauthorized: no bearer token or trusted client certificate"));
  }
  tokens_.Ask(
      TokenReview(token), ShareOf(caller),
      [this, caller, wanted, done = std::move(done)](const absl::StatusOr<Verdict>& verdict) {
        if (!verdict.ok()) {
          return done(Undecided(caller, verdict.status(), 401,
                                "Unauthorized: the token could not be reviewed"));
        }
        if (verdict->granted) return Authorize(caller, verdict->user, wanted, done);
        refused_addresses_.Insert(caller.address, {}, Clock::now());
        done(net::TextResponse(401, "Unauthorized: the token was rejected"));
      });
}

// A caller that sends wrong credentials may use only a part of the reviews, so the rest is always
// there for those that have sent none.
double DelegatedAuth::ShareOf(const Caller& caller) {
  if (caller.was_refused) return 0.5;
  return refused_addresses_.Find(caller.address, Clock::now()) ? 0.75 : 1;
}

void DelegatedAuth::Authorize(const Caller& caller, User user, Permission wanted, Callback done) {
  MarkAuthenticated(user);
  access_.Ask(
      AccessReview(user, node_name_, wanted.subresource, wanted.verb), ShareOf(caller),
      [this, caller, name = user.name, wanted,
       done = std::move(done)](const absl::StatusOr<Verdict>& verdict) {
        if (!verdict.ok()) {
          return done(Undecided(caller, verdict.status(), 500,
                                absl::StrCat("the access of ", name, " could not be reviewed")));
        }
        if (verdict->granted) return done(std::nullopt);
        refused_addresses_.Insert(caller.address, {}, Clock::now());
        done(net::TextResponse(
            403, absl::StrCat("Forbidden: ", name, " may not ", wanted.verb, " nodes/",
                              wanted.subresource, " of ", node_name_)));
      });
}

}  // namespace cristat::kube
