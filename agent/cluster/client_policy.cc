#include "agent/cluster/client_policy.h"

#include "absl/strings/str_cat.h"
#include "agent/cluster/api_request.h"
#include "agent/cluster/metrics/wire.h"
#include "agent/history/wire/query_limits.h"

namespace cristat::cluster {
namespace {

constexpr const char* kConfigMap = "extension-apiserver-authentication";

}  // namespace

ClientPolicy::ClientPolicy(boost::asio::io_context& io, kube::ApiClient api,
                           std::atomic<bool>& is_known)
    : api_(std::move(api)),
      is_known_(is_known),
      config_map_(
          io, api_, {"v1", "ConfigMap", "kube-system", kConfigMap}, [this] { OnChange(); },
          kube::kServerMaxRetryDelay) {}

void ClientPolicy::OnChange() {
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

kube::Action ClientPolicy::ActionOf(const net::Request& request) const {
  return cluster::ActionOf(request);
}

// Only a user with the right in all namespaces sees the past of an earlier namespace of the same
// name.
bool ClientPolicy::AsksAboutAllNamespaces(const kube::Action& action) const {
  return action.group == query::kGroup && !action.namespace_name.empty() &&
         action.resource != "podsamples";
}

net::Response ClientPolicy::Refusal(unsigned status, absl::string_view message) const {
  return Failure(status, message);
}

}  // namespace cristat::cluster
