#include "agent/node/watchdog.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "agent/base/unix_socket.h"
#include "agent/kube/serving_certificate.h"
#include "agent/node/collectors/discovery/kubelet.h"
#include "agent/node/find_runtime.h"
#include "agent/node/runtime/queries.h"

namespace cristat {

void Watchdog::Check() {
  const std::shared_ptr<const Inventory> inventory = sampler_.store().Latest()->inventory;
  // The search reads the name of every process, so it is rare while all is well.
  if (sampler_.runtime() && inventory->generation > 0 && MonoNow() >= next_search_) {
    const std::string fault = EndpointFault(*inventory);
    UpdateProblem(Problem::kEndpoint, fault);
    next_search_ = MonoNow() + (fault.empty() ? 60s : 5s);
  }
  UpdateProblem(Problem::kKubeletRoot, KubeletRootFault(*inventory));
  UpdateProblem(Problem::kCertificate,
                kube::AwaitsKubeletCertificate(certificate_file_)
                    ? certificate_file_ + " is missing, so a self-signed certificate stands in"
                    : "");
  logger_.LogChanges();
}

std::string Watchdog::EndpointFault(const Inventory& inventory) const {
  const absl::StatusOr<KubeletEndpoint> kubelet = FindKubeletEndpoint(sampler_.node().host);
  if (!kubelet.ok()) return "";
  const std::string path = sampler_.node().host.LocalPath(kubelet->socket);
  if (IsSameSocket(path, own_socket_) || IsSameSocket(path, sampler_.node().runtime_path))
    return "";
  const std::string subject = "kubelet uses unix://" + kubelet->socket;
  if (!ListenerOf(path)) return errno == EACCES ? "" : subject + ", where nothing listens";
  // It may be a proxy, or another cristat, in front of the same runtime.
  const auto pods = runtime::ListPods(path);
  if (!pods.ok()) return absl::StrCat(subject, ", which fails: ", pods.status().message());
  const auto is_known = [&](const auto& listed) {
    return std::ranges::any_of(inventory.pods,
                               [&](const Pod& pod) { return pod.sandbox->id == listed.id(); });
  };
  if (pods->items().empty() || std::ranges::any_of(pods->items(), is_known)) return "";
  return absl::StrCat(subject, ", whose pods are not those of unix://",
                      sampler_.agent().runtime_socket);
}

std::string Watchdog::KubeletRootFault(const Inventory& inventory) const {
  const Host& host = sampler_.node().host;
  const bool is_default = host.kubelet_root == kDefaultKubeletRoot;
  const std::string flag = "--kubelet-root " + host.kubelet_root;
  if (!inventory.kubelet_root.empty()) {
    return is_default ? ""
                      : absl::StrCat(flag, " has no pods, so ", inventory.kubelet_root, " is used");
  }
  // A runtime may be used without kubelet, so the default need not exist.
  if (is_default || procfs::Exists(host.LocalPath(host.kubelet_root))) return "";
  return flag + " does not exist, so volumes are not counted";
}

}  // namespace cristat
