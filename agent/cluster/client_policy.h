#pragma once

#include <atomic>
#include <optional>

#include "absl/strings/str_cat.h"
#include "agent/cluster/api_request.h"
#include "agent/cluster/metrics/wire.h"
#include "agent/history/wire/query_limits.h"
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
  ClientPolicy(boost::asio::io_context& io, kube::ApiClient api, std::atomic<bool>& is_known)
      : api_(std::move(api)),
        is_known_(is_known),
        config_map_(
            io, api_, {"v1", "ConfigMap", "kube-system", kConfigMap}, [this] { OnChange(); },
            kube::kServerMaxRetryDelay) {}

  std::optional<kube::User> Identify(const SSL* session, const net::Headers& headers) override {
    return front_proxy_.Identify(session, headers);
  }
  bool KnowsAuthorities() const override { return is_known_ && config_map_.watch().is_current(); }
  kube::Action ActionOf(const net::Request& request) const override {
    return cluster::ActionOf(request);
  }
  bool NeedsReview(const kube::User& user) const override { return !user.IsIn("system:masters"); }
  // Only a user with the right in all namespaces sees the past of an earlier namespace of the same
  // name, and learns whether a node exists.
  bool AsksAboutAllNamespaces(const kube::Action& action) const override {
    return action.group == query::kGroup && !action.namespace_name.empty();
  }
  // A finding names a neighbour only to a user who may see that.
  bool ReviewsFurther(const kube::Action& action) const override {
    return action.group == query::kGroup && action.resource.ends_with("findings");
  }
  net::Response Refusal(unsigned status, absl::string_view message) const override {
    return Failure(status, message);
  }

 private:
  static constexpr const char* kConfigMap = "extension-apiserver-authentication";

  void OnChange() {
    // The API server makes the ConfigMap anew if it is deleted, so until then the last one holds.
    if (!config_map_.exists()) {
      if (!is_known_) Log(absl::StrCat("waiting for the ConfigMap kube-system/", kConfigMap));
      return;
    }
    absl::StatusOr<kube::FrontProxy> read = kube::FrontProxy::From(config_map_.json());
    if (!read.ok()) {
      return faults_.Failed(absl::StrCat("passing over a change of the ConfigMap ", kConfigMap),
                            read.status().message());
    }
    faults_ = {};
    front_proxy_ = *std::move(read);
    is_known_ = true;
  }

  kube::ApiClient api_;
  std::atomic<bool>& is_known_;
  kube::FrontProxy front_proxy_;
  FaultLog faults_;
  kube::NamedObject config_map_;
};

}  // namespace cristat::cluster
