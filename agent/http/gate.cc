#include "agent/http/gate.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/base/problems.h"
#include "agent/http/api_config.h"
#include "agent/http/errors.h"
#include "agent/http/self_signed.h"
#include "agent/http/text_response.h"
#include "agent/http/tls.h"

namespace cristat::http {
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

absl::StatusOr<Reloaded<Owned<SSL_CTX>>> LoadServing(const Options& options) {
  Source chain{.path = options.tls_cert_file};
  Source key{.path = options.tls_private_key_file};
  if (chain.empty() != key.empty()) {
    return absl::InvalidArgumentError(
        key.empty() ? absl::StrCat("--tls-cert-file ", chain.path, ": needs --tls-private-key-file")
                    : absl::StrCat("--tls-private-key-file ", key.path, ": needs --tls-cert-file"));
  }
  const auto parse = [](const auto& pem) { return ServerContext(pem[0], pem[1]); };
  const std::string name =
      absl::StrCat("--tls-cert-file ", chain.path, " with --tls-private-key-file ", key.path);
  if (!chain.empty() && !AwaitsKubeletCertificate(chain.path)) {
    return Reloaded<Owned<SSL_CTX>>::Load(name, {chain, key}, parse);
  }
  const absl::StatusOr<std::string> pem = SelfSignedPem(options.node_name);
  absl::StatusOr<Owned<SSL_CTX>> own = pem.ok() ? ServerContext(*pem, *pem) : pem.status();
  if (!own.ok()) return About(absl::StrCat("--https ", options.https), own.status());
  std::vector<Source> awaited;
  if (!chain.empty()) awaited = {chain, key};
  return Reloaded<Owned<SSL_CTX>>::Await(name, awaited, parse, *std::move(own));
}

absl::StatusOr<Reloaded<Owned<X509_STORE>>> LoadClientAuthorities(const std::string& path) {
  return Reloaded<Owned<X509_STORE>>::Load(
      absl::StrCat("--client-ca-file ", path), {Source{.path = path}},
      [](const auto& pem) { return pem[0].empty() ? Owned<X509_STORE>() : TrustStore(pem[0]); });
}

absl::StatusOr<ApiConfig> FindApiServer(const Options& options) {
  if (!options.kubeconfig.empty()) return LoadKubeconfig(options.kubeconfig);
  absl::StatusOr<ApiConfig> config = InClusterConfig();
  if (!config.ok()) return About(absl::StrCat("--https ", options.https), config.status());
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
Response Undecided(const Gate::Caller& caller, const absl::Status& failure, unsigned status,
                   absl::string_view line) {
  if (!absl::IsResourceExhausted(failure)) return TextResponse(status, line);
  ReportProblem(Problem::kReviews, absl::StrCat("a client at ", caller.address,
                                                " was turned away as ", failure.message()));
  return TextResponse(503, failure.message());
}

}  // namespace

absl::StatusOr<std::unique_ptr<Gate>> Gate::Create(boost::asio::io_context& io,
                                                   const Options& options, const Limits& limits) {
  if (options.node_name.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("--https ", options.https, ": needs --node-name"));
  }
  auto serving = LoadServing(options);
  if (!serving.ok()) return serving.status();
  auto client_authorities = LoadClientAuthorities(options.client_ca_file);
  if (!client_authorities.ok()) return client_authorities.status();
  const absl::StatusOr<ApiConfig> config = FindApiServer(options);
  if (!config.ok()) return config.status();
  absl::StatusOr<ApiClient> api = ApiClient::Create(io, *config);
  if (!api.ok()) return api.status();
  return std::make_unique<Gate>(options.node_name, limits, *std::move(serving),
                                *std::move(client_authorities), *std::move(api));
}

Gate::Gate(std::string node_name, const Limits& limits, Reloaded<Owned<SSL_CTX>> serving,
           Reloaded<Owned<X509_STORE>> client_authorities, ApiClient api)
    : node_name_(std::move(node_name)),
      serving_(std::move(serving)),
      client_authorities_(std::move(client_authorities)),
      api_(std::move(api)),
      tokens_(kTokenReviews, limits, api_),
      access_(kAccessReviews, limits, api_),
      refused_addresses_(limits.cached_verdicts, std::chrono::minutes(1)) {}

Owned<SSL> Gate::NewSession() { return Owned<SSL>(SSL_new(serving_.Get().get())); }

void Gate::Check(const SSL* session, const Caller& caller, absl::string_view token,
                 Permission wanted, Callback done) {
  // At each request, so that an open connection outlives neither its certificate nor its CA.
  if (X509_STORE* authorities = client_authorities_.Get().get()) {
    if (std::optional<User> user = CertifiedUser(session, authorities)) {
      return Authorize(caller, *std::move(user), wanted, std::move(done));
    }
  }
  if (token.empty()) {
    return done(TextResponse(401, "Unauthorized: no bearer token or trusted client certificate"));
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
        done(TextResponse(401, "Unauthorized: the token was rejected"));
      });
}

// A caller that sends wrong credentials may use only a part of the reviews, so the rest is always
// there for those that have sent none.
double Gate::ShareOf(const Caller& caller) {
  if (caller.was_refused) return 0.5;
  return refused_addresses_.Find(caller.address, Clock::now()) ? 0.75 : 1;
}

void Gate::Authorize(const Caller& caller, User user, Permission wanted, Callback done) {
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
        done(TextResponse(403, absl::StrCat("Forbidden: ", name, " may not ", wanted.verb,
                                            " nodes/", wanted.subresource, " of ", node_name_)));
      });
}

}  // namespace cristat::http
