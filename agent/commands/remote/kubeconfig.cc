#include "agent/commands/remote/kubeconfig.h"

#include <sys/mman.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "agent/commands/remote/kubectl.h"
#include "agent/kube/json.h"

namespace cristat::remote {
namespace {

std::string Variable(const char* name) {
  return std::string{absl::NullSafeStringView(std::getenv(name))};
}

// Returns "" outside a pod. The conditions are those of client-go's in-cluster configuration.
std::string NamespaceOfPod() {
  const std::string account = "/var/run/secrets/kubernetes.io/serviceaccount/";
  if (Variable("KUBERNETES_SERVICE_HOST").empty() || Variable("KUBERNETES_SERVICE_PORT").empty() ||
      access((account + "token").c_str(), F_OK) != 0) {
    return "";
  }
  std::string name = Variable("POD_NAMESPACE");
  if (name.empty()) std::ifstream(account + "namespace") >> name;
  return name;
}

}  // namespace

absl::StatusOr<std::string> DefaultNamespace(const KubectlFlags& flags) {
  // A wrapper may print lines of its own, and may split an argument at its spaces. `--minify` would
  // fail where flags stand in for parts of the kubeconfig.
  const std::string mark = "cristat-contexts\t";
  const auto kubectl = Kubectl::Start(
      flags,
      {"config", "view",
       R"(-o=jsonpath={"cristat-contexts\t"}{.contexts}{"\t"}{.current-context}{"\n"})"},
      {mark});
  if (!kubectl.ok()) return kubectl.status();
  // kubectl runs to its end, so that a wrapper can clean up.
  absl::Status ending = (*kubectl)->Await([] { return false; });
  const std::optional<std::string> line = (*kubectl)->Take(mark);
  if (!line) return ending;
  const std::pair<std::string, std::string> parts = absl::StrSplit(*line, '\t');
  rapidjson::Document contexts;
  kube::Parse(parts.first, contexts);
  std::string name;
  for (const kube::Json& context : kube::Elements(contexts)) {
    if (kube::Text(kube::Member(context, "name")) ==
        (flags.context.empty() ? parts.second : flags.context))
      name = kube::Text(kube::Member(context, "context", "namespace"));
  }
  if (name.empty()) name = NamespaceOfPod();
  return name.empty() ? "default" : name;
}

absl::Status CopyKubeconfigIfPipe(KubectlFlags& flags) {
  const std::string path = flags.kubeconfig.empty() ? Variable("KUBECONFIG") : flags.kubeconfig;
  if (std::error_code error; !std::filesystem::is_fifo(path, error)) return absl::OkStatus();
  const int copy = memfd_create("kubeconfig", MFD_CLOEXEC);  // Stays open until the exit.
  flags.kubeconfig = absl::StrCat("/proc/", getpid(), "/fd/", copy);
  if (copy >= 0 && std::ofstream(flags.kubeconfig) << std::ifstream(path).rdbuf())
    return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("the kubeconfig ", path, " is a pipe that gave nothing"));
}

}  // namespace cristat::remote
