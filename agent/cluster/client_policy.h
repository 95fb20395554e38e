#pragma once

#include <atomic>
#include <optional>

#include "agent/kube/delegated_auth.h"
#include "agent/kube/front_proxy.h"
#include "agent/kube/named_object.h"

namespace cristat::cluster {

// The access policy of the server's HTTPS port, which is that of Kubernetes' own extension API
// servers. It follows the cluster's CAs as they are rotated. Only the thread that runs `io` may
// call.
class ClientPolicy : public kube::AccessPolicy {
 public:
  // Sets `is_known` once it has read which CAs to trust, and never clears it.
  ClientPolicy(boost::asio::io_context& io, kube::ApiClient api, std::atomic<bool>& is_known);

  std::optional<kube::User> Identify(const SSL* session, const net::Headers& headers) override {
    return front_proxy_.Identify(session, headers);
  }
  bool KnowsAuthorities() const override { return is_known_ && config_map_.watch().is_current(); }
  kube::Action ActionOf(const net::Request& request) const override;
  bool NeedsReview(const kube::User& user) const override { return !user.IsIn("system:masters"); }
  bool AsksAboutAllNamespaces(const kube::Action& action) const override;
  net::Response Refusal(unsigned status, absl::string_view message) const override;

 private:
  void OnChange();

  kube::ApiClient api_;
  std::atomic<bool>& is_known_;
  kube::FrontProxy front_proxy_;
  FaultLog faults_;
  kube::NamedObject config_map_;
};

}  // namespace cristat::cluster
