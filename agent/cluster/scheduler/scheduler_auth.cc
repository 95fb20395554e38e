#include "agent/cluster/scheduler/scheduler_auth.h"

#include "agent/net/io_thread.h"
#include "agent/net/tls.h"

namespace cristat::cluster {
namespace {

constexpr const char* kExtenderCall = "a call to the extender";

}  // namespace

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

// The scheduler reads its caFile only once, and logs no failed call.
void SchedulerAuth::NoteDistrust() {
  refusals_.Failed(kExtenderCall,
                   "the caller does not trust this server's certificate; if its CA has changed, "
                   "restart the scheduler");
}

std::optional<net::Response> SchedulerAuth::CheckSession(const SSL* session) {
  const auto is_clusters_scheduler = [&] {
    const std::optional<kube::User> user = cluster_cas_.Identify(session, {});
    return user && user->name == "system:kube-scheduler";
  };
  if (net::ShowsCertificate(session, issued_) || is_clusters_scheduler()) {
    refusals_.Succeeded(kExtenderCall);
    return std::nullopt;
  }
  constexpr const char* kRefusal = "only the scheduler may call, with its client certificate";
  refusals_.Failed(kExtenderCall, kRefusal);
  return net::TextResponse(403, kRefusal);
}

// It checks again, so that an open connection does not outlive its certificate.
void SchedulerAuth::Check(const SSL* session, const Caller& /*caller*/,
                          const net::Headers& /*headers*/, net::Request& /*request*/,
                          Callback done) {
  done(CheckSession(session));
}

}  // namespace cristat::cluster
