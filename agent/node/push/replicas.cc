#include "agent/node/push/replicas.h"

#include "absl/strings/str_cat.h"
#include "agent/net/target.h"

namespace cristat::push {
namespace {

using kube::Elements;
using kube::Member;
using kube::Text;

// Whoever can edit the Service must not be able to make every node open connections without end.
constexpr size_t kMaxReplicas = 16;

std::string NameOf(const kube::Json& object) { return Text(Member(object, "metadata", "name")); }

}  // namespace

absl::StatusOr<std::unique_ptr<Replicas>> Replicas::Find(const std::string& kubeconfig,
                                                         const std::string& namespace_name,
                                                         const std::string& service,
                                                         bool watches_cas) {
  const absl::StatusOr<kube::ApiConfig> config = kube::FindApiServer(kubeconfig);
  if (!config.ok()) return config.status();
  std::unique_ptr<Replicas> replicas(new Replicas());
  absl::StatusOr<kube::ApiClient> api = kube::ApiClient::Create(replicas->io_, *config);
  if (!api.ok()) return api.status();
  Replicas& self = *replicas;
  self.watch_.emplace(
      self.io_, self.api_.emplace(*std::move(api)),
      kube::Watch::Options{
          .name = "the replicas of " + service,
          .path = absl::StrCat("/apis/discovery.k8s.io/v1/namespaces/",
                               net::PercentEncode(namespace_name), "/endpointslices?labelSelector=",
                               net::PercentEncode("kubernetes.io/service-name=" + service)),
          .put = [&self](const kube::Json& object, uint64_t list) { self.Put(object, list); },
          .remove = [&self](const kube::Json& object) { self.slices_.erase(NameOf(object)); },
          .listed =
              [&self](uint64_t list) {
                std::erase_if(self.slices_, [&](const auto& e) { return e.second.list < list; });
              }});
  if (watches_cas) {
    // A mounted ConfigMap would show a new CA only after a minute or two.
    self.config_map_.emplace(self.io_, *self.api_,
                             kube::ObjectName{"v1", "ConfigMap", namespace_name, service}, [&self] {
                               std::string cas =
                                   Text(Member(self.config_map_->json(), "data", "ca.crt"));
                               if (!cas.empty()) self.cas_ = std::move(cas);
                             });
  }
  return replicas;
}

absl::Status Replicas::status() const {
  absl::Status status = watch_->status();
  if (config_map_) status.Update(config_map_->watch().status());
  return status;
}

void Replicas::Put(const kube::Json& object, uint64_t list) {
  Slice& slice = slices_[NameOf(object)] = {list};
  for (const kube::Json& port : Elements(Member(object, "ports"))) {
    if (Text(Member(port, "name")) != "push") continue;
    for (const kube::Json& endpoint : Elements(Member(object, "endpoints"))) {
      const std::vector<std::string> ips = kube::Texts(Member(endpoint, "addresses"));
      if (ips.empty() || !net::IsIpAddress(ips.front())) continue;
      const std::string address =
          net::JoinHostAndPort(ips.front(), kube::Port(Member(port, "port")));
      const std::string pod = Text(Member(endpoint, "targetRef", "name"));
      slice.addresses[pod.empty() ? address : pod] = address;
    }
  }
}

std::set<std::string> Replicas::Poll() {
  io_.poll();
  // A Service of both IP families lists each pod twice.
  std::map<std::string, std::string> by_pod;
  for (const auto& [name, slice] : slices_) {
    by_pod.insert(slice.addresses.begin(), slice.addresses.end());
  }
  std::set<std::string> addresses;
  for (const auto& [pod, address] : by_pod) {
    if (addresses.size() < kMaxReplicas) addresses.insert(address);
  }
  return addresses;
}

}  // namespace cristat::push
