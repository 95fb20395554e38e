#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "agent/cluster/client_policy.h"
#include "agent/cluster/registration/certificate_source.h"
#include "agent/net/access_control.h"
#include "agent/net/reloaded.h"

namespace cristat::cluster {

// Lets only the scheduler in, which sends no token to an extender. Its client certificate is the
// one that the cluster's CA has issued to system:kube-scheduler, or the very one that this keeps in
// a Secret, since managed clusters issue none. Only the thread that runs `io` may call.
class SchedulerAuth final : public net::AccessControl {
 public:
  SchedulerAuth(boost::asio::io_context& io, kube::ApiClient for_cas, kube::ApiClient for_secret,
                net::ReloadedTls serving, const std::optional<kube::ObjectName>& secret);

  net::Owned<SSL> NewSession() override;
  void NoteDistrust() override;
  std::optional<net::Response> CheckSession(const SSL* session) override;
  void Check(const SSL* session, const Caller& caller, const net::Headers& headers,
             net::Request& request, Callback done) override;

 private:
  void FollowSecret();

  boost::asio::io_context& io_;
  kube::ApiClient api_;
  net::ReloadedTls serving_;
  std::atomic<bool> knows_cas_ = false;
  ClientPolicy cluster_cas_;
  CertificateSource secret_;
  std::string issued_;  // The certificate in the Secret, or "".
  FaultLog refusals_{kRecoveryTime};
};

}  // namespace cristat::cluster
