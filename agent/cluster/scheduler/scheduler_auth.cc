#include "agent/cluster/scheduler/scheduler_auth.h"

#include "agent/net/io_thread.h"
#include "agent/net/tls.h"

namespace cristat::cluster {

SchedulerAuth::SchedulerAuth(boost::asio::io_context& io, kube::ApiClient for_cas,
                             kube::ApiClient for_secret, net::ReloadedTls serving,
                             const std::optional<kube::ObjectName>& secret)
    : io_(io),
      api_(std::move(for_secret)),
      serving_(std::move(serving)),
      cluster_cas_(io, std::move(for_cas), knows_cas_) {
  if (!secret) return;
  secret_ = FromSecret(io, api_, *secret, "kube-scheduler", {}, [] {});
  FollowSecret();
}

void SchedulerAuth::FollowSecret() {
  const std::optional<Certificate> stored = secret_("");
  issued_ = stored ? stored->chain : "";
  net::RunAfter(io_, 1s, [this] { FollowSecret(); });
}

net::Owned<SSL> SchedulerAuth::NewSession() {
  return net::Owned<SSL>(SSL_new(serving_.Get().get()));
}

std::optional<net::Response> SchedulerAuth::CheckSession(const SSL* session) {
  constexpr const char* kSubject = "a call to the extender";
  const auto is_clusters_scheduler = [&] {
    const std::optional<kube::User> user = cluster_cas_.Identify(session, {});
    return user && user->name == "system:kube-scheduler";
  };
  if (net::ShowsCertificate(session, issued_) || is_clusters_scheduler()) {
    refusals_.Succeeded(kSubject);
    return std::nullopt;
  }
  constexpr const char* kRefusal = "only the scheduler may call, with its client certificate";
  refusals_.Failed(kSubject, kRefusal);
  return net::TextResponse(403, kRefusal);
}

// It checks again, so that an open connection does not outlive its certificate.
void SchedulerAuth::Check(const SSL* session, const Caller& /*caller*/,
                          const net::Headers& /*headers*/, net::Request& /*request*/,
                          Callback done) {
  done(CheckSession(session));
}

}  // namespace cristat::cluster
