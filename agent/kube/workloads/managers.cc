#include "agent/kube/workloads/managers.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/history/advice/cluster_objects.h"

namespace cristat::objects {
namespace {

using kube::Json;
using kube::Member;

struct Tool {
  const char* name;
  const char* key;            // A label or an annotation that it sets, or "".
  const char* field_manager;  // The start of its name in managedFields, or "".
};

// A tool that may run Helm comes before Helm, since the source is then in its hands.
constexpr Tool kTools[] = {{"Argo CD", "argocd.argoproj.io/tracking-id", "argocd"},
                           {"Argo CD", "argocd.argoproj.io/instance", ""},
                           {"Flux", "kustomize.toolkit.fluxcd.io/name", "kustomize-controller"},
                           {"Flux", "helm.toolkit.fluxcd.io/name", "helm-controller"},
                           {"Config Sync", "configmanagement.gke.io/managed", "configsync.gke.io"},
                           {"Fleet, Rancher or k3s", "objectset.rio.cattle.io/hash", "fleetagent"},
                           {"kapp", "kapp.k14s.io/app", "kapp"},
                           {"Pulumi", "", "pulumi"},
                           {"Terraform", "", "Terraform"},
                           {"Terraform", "", "HashiCorp"},
                           {"Tanka", "tanka.dev/environment", "tanka"},
                           {"EKS", "", "eks"},
                           {"kubeadm", "", "kubeadm"},
                           {"the addon resizer", "", "pod_nanny"},
                           {"Helm", "meta.helm.sh/release-name", "helm"},
                           {"Helm", "helm.sh/hook", ""}};

// Returns the field managers of a workload's containers, and so not those that only scale it,
// annotate it or report its status.
std::vector<std::string> ManagersOfContainers(absl::string_view kind, const Json& metadata) {
  std::vector<std::string> managers;
  for (const Json& entry : kube::Elements(Member(metadata, "managedFields"))) {
    const Json* fields = &Member(entry, "fieldsV1");
    for (const char* key : objects::PathToPodSpec(kind)) {
      fields = &Member(*fields, absl::StrCat("f:", key).c_str());
    }
    if (Member(*fields, "f:containers").IsObject()) {
      managers.push_back(kube::Text(Member(entry, "manager")));
    }
  }
  return managers;
}

}  // namespace

std::string ManagingTool(absl::string_view kind, const Json& metadata) {
  const auto value_of = [&](const char* key) {
    const Json& label = Member(metadata, "labels", key);
    return kube::Text(label.IsString() ? label : Member(metadata, "annotations", key));
  };
  const std::vector<std::string> managers = ManagersOfContainers(kind, metadata);
  for (const Tool& tool : kTools) {
    const auto is_tool = [&](const std::string& name) {
      return *tool.field_manager != '\0' && name.starts_with(tool.field_manager);
    };
    if (!value_of(tool.key).empty() || std::ranges::any_of(managers, is_tool)) return tool.name;
  }
  // In its other mode, EnsureExists, the addon manager leaves changes alone.
  if (value_of("addonmanager.kubernetes.io/mode") == "Reconcile") return "the addon manager";
  std::string declared = value_of("app.kubernetes.io/managed-by");
  if (!declared.empty() && declared != "kubectl") return declared;
  // An operator cannot own an object in another namespace. Kubebuilder names its program "manager".
  for (const std::string& name : managers) {
    if (name == "manager" || absl::StrContains(name, "operator") ||
        absl::StrContains(name, "controller")) {
      return name;
    }
  }
  return "";
}

}  // namespace cristat::objects
