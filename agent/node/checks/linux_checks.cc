#include "agent/node/checks/linux_checks.h"

#include <optional>

#include "absl/strings/str_cat.h"
#include "agent/cri/resources.h"
#include "agent/node/checks/inventory.h"
#include "agent/node/checks/kubelet_mode.h"
#include "agent/node/collectors/prerequisites.h"
#include "agent/node/find_runtime.h"
#include "agent/node/runtime/queries.h"
#include "agent/node/sampler.h"

namespace cristat {
namespace {

using absl::StrCat;
using enum Finding::Verdict;

Finding CheckRuntime(const std::string& endpoint, const absl::StatusOr<std::string>& path) {
  if (endpoint == "none") return {kSkipped, "--runtime-endpoint is none"};
  if (!path.ok()) {
    return {kFailure, std::string{path.status().message()},
            "Run it as root, and name the runtime's socket."};
  }
  if (path->empty()) {
    return {kFailure, "none that this user may use is on kubelet's socket or a usual one",
            "Start it and run this as root, or give --runtime-endpoint its socket, or none."};
  }
  const auto version = runtime::FetchVersion(*path, 5s);
  if (version.ok()) {
    return {kOk,
            StrCat(version->runtime_name(), " ", version->runtime_version(), " on unix://", *path)};
  }
  if (absl::IsUnimplemented(version.status())) {
    return {kFailure, StrCat("unix://", *path, " does not serve CRI v1"),
            "Take \"cri\" out of containerd's disabled_plugins, and use containerd 1.6 or later."};
  }
  return {kFailure, StrCat("unix://", *path, ": ", version.status().message()),
          "Start the runtime, or see its log."};
}

class LinuxChecks final : public NodeChecks {
 public:
  LinuxChecks(FoundNode node, std::string endpoint)
      : node_(std::move(node)), endpoint_(std::move(endpoint)) {}

  const KubeletMode& kubelet_mode() const override { return kubelet_mode_; }

  absl::Status Run(const AgentStatus* agent, AddFinding add) override {
    if (endpoint_ == "auto" && agent != nullptr && !agent->runtime_socket.empty()) {
      endpoint_ = StrCat("unix://", node_.host.root, agent->runtime_socket);
    }
    const auto runtime_path = ChooseRuntimePath(endpoint_, node_.host);
    if (absl::IsInvalidArgument(runtime_path.status())) return runtime_path.status();
    add("kubelet", kubelet_mode_.finding);
    add("cgroups", CheckCgroups(node_.host.layout, node_.layout_error));
    add("pressure", CheckPressure(node_.host));
    const Finding runtime = CheckRuntime(endpoint_, runtime_path);
    add("runtime", runtime);
    if (runtime.verdict == kOk) node_.runtime_path = *runtime_path;

    Sampler& sampler = sampler_.emplace(node_, Plan());  // The empty plan gives only the inventory.
    if (!has_runtime()) {
      add("driver", {kSkipped, "needs the runtime"});
    } else if (sampler.Start(); sampler.store().AwaitComplete(MonoNow() + 30s)) {
      add("driver", check::CgroupDriver(*sampler.store().Latest()->inventory));
    } else {
      add("driver", {kFailure, "the runtime lists no containers", "See the runtime's log."});
    }
    const std::shared_ptr<const Inventory> inventory = sampler.store().Latest()->inventory;
    add("permissions", CheckPermissions(node_.host, *inventory));
    add("descriptors",
        agent != nullptr ? check::Descriptors(*inventory, agent->descriptor_limit, "the agent's")
                         : check::Descriptors(*inventory, sampler.agent().descriptor_limit, "the"));
    return absl::OkStatus();
  }

  bool has_runtime() const override { return !node_.runtime_path.empty(); }

  absl::StatusOr<UsageReadings> FetchRuntimeUsage() const override {
    return runtime::FetchUsage(*sampler_->runtime());
  }

 private:
  FoundNode node_;
  std::string endpoint_;
  const KubeletMode kubelet_mode_ = FindKubeletMode(node_.host);
  std::optional<Sampler> sampler_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<NodeChecks>> OpenNodeChecks(const NodeOptions& options) {
  absl::Status resources = CheckResources(Sampler::ThreadsFor(Plan()));
  if (!resources.ok()) return resources;
  absl::StatusOr<FoundNode> node = FindNode(options);
  if (!node.ok()) return node.status();
  return std::make_unique<LinuxChecks>(*std::move(node), options.runtime_endpoint);
}

}  // namespace cristat
