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

Replicas::Replicas(const std::string& kubeconfig, const std::string& namespace_name,
                   const std::string& service, bool watches_cas) {
  kube::AwaitApiClient(io_, kubeconfig, [=, this](absl::StatusOr<kube::ApiClient> api) {
    api_failure_ = api.status();
    if (!api.ok()) return;
    api_.emplace(*std::move(api));
    WatchSlices(namespace_name, service);
    if (!watches_cas) return;
    // A mounted ConfigMap would show a new CA only after a minute or two.
    config_map_.emplace(io_, *api_, kube::ObjectName{"v1", "ConfigMap", namespace_name, service},
                        [this] {
                          std::string cas = Text(Member(config_map_->json(), "data", "ca.crt"));
                          if (!cas.empty()) cas_ = std::move(cas);
                        });
  });
}

void Replicas::WatchSlices(const std::string& namespace_name, const std::string& service) {
  const auto remove_older = [this](uint64_t list) {
    std::erase_if(slices_, [list](const auto& entry) { return entry.second.list < list; });
  };
  watch_.emplace(
      io_, *api_,
      kube::Watch::Options{
          .name = "the replicas of " + service,
          .path = absl::StrCat("/apis/discovery.k8s.io/v1/namespaces/",
                               net::PercentEncode(namespace_name), "/endpointslices?labelSelector=",
                               net::PercentEncode("kubernetes.io/service-name=" + service)),
          .put = std::bind_front(&Replicas::Put, this),
          .remove = [this](const kube::Json& object) { slices_.erase(NameOf(object)); },
          .listed = remove_older});
}

absl::Status Replicas::status() const {
  absl::Status status = watch_ ? watch_->status() : api_failure_;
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
