#include "agent/node/checks/linux_checks.h"

#include <unistd.h>

#include <algorithm>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/cri/agent_client.h"
#include "agent/cri/resources.h"
#include "agent/node/collectors/discovery/kubelet.h"
#include "agent/node/collectors/prerequisites.h"
#include "agent/node/find_runtime.h"
#include "agent/node/runtime/queries.h"
#include "agent/node/sampler.h"

namespace cristat {
namespace {

using absl::StrCat;
using enum Finding::Verdict;

// Finds kubelet's CRI endpoint, and asks it whether it is an agent or a runtime.
KubeletMode FindKubeletMode(const Host& host) {
  const absl::StatusOr<KubeletEndpoint> kubelet = FindKubeletEndpoint(host);
  if (absl::IsNotFound(kubelet.status())) return {.finding = {kSkipped, "none is running"}};
  if (!kubelet.ok()) {
    return {
        .finding = {kWarning, StrCat("its endpoint is unknown: ", kubelet.status().message()),
                    "Run this as root. If kubelet uses cristat, name that socket with --agent."}};
  }
  const std::string path = host.LocalPath(kubelet->socket);
  const std::string uses = StrCat("kubelet uses unix://", kubelet->socket);
  if (access(path.c_str(), W_OK) != 0 && errno == EACCES) {
    return {.finding = {kWarning, uses + ", which this user may not use", "Run this as root."}};
  }

  const absl::Status answer = AgentClient(path).FetchStatus().status();
  const bool is_runtime = absl::IsFailedPrecondition(answer);
  // A cristat that has stopped is known by its usual path, or by the lock file that it leaves.
  const bool is_inline =
      answer.ok() || (!is_runtime && (absl::StrContains(kubelet->socket, "cristat") ||
                                      procfs::Exists(path + ".lock")));
  KubeletMode mode{is_inline ? "inline" : "side", is_inline ? path : ""};
  const std::string seen =
      StrCat(mode.name, " mode: ", uses, is_inline ? ", which is cristat's" : ", not cristat");
  if (!answer.ok() && !is_runtime) {
    mode.finding = {
        kFailure, StrCat(seen, ", and it does not answer: ", answer.message()),
        is_inline ? "Start it with `systemctl start cristat`, or point kubelet back at the runtime."
                  : "Start the runtime, or see its log."};
  } else if (!kubelet->is_running) {
    mode.finding = {kWarning, seen + ", but kubelet is not running",
                    "See its log: journalctl -u kubelet."};
  } else {
    mode.finding = {kOk, seen};
  }
  return mode;
}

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

// Checks that kubelet and the runtime name cgroups in one way, and that each container's was found.
Finding CheckCgroupDriver(const Inventory& inventory) {
  size_t running = 0, lost = 0, under_systemd = 0, mismatched = 0;
  for (const Pod& pod : inventory.pods) {
    if (pod.sandbox->isolated) continue;
    for (const Container* container : pod.running) {
      const std::string& cgroup = container->target.cgroup;
      ++running;
      lost += cgroup.empty();
      under_systemd += absl::StrContains(cgroup, ".scope");
      // runc has taken "slice:prefix:name" for the name of a directory.
      mismatched += absl::StrContains(cgroup, ".slice:");
    }
  }
  if (running == 0) return {kSkipped, "no container is running"};
  if (mismatched > 0) {
    return {kFailure,
            StrCat("kubelet uses systemd and the runtime cgroupfs, so ", mismatched, " of ",
                   running, " containers lie outside their pod's cgroup"),
            "Set SystemdCgroup = true for containerd, or cgroup_manager = \"systemd\" for CRI-O, "
            "restart it, and recreate the pods."};
  }
  if (lost > 0) {
    return {lost == running ? kFailure : kWarning,
            StrCat("no cgroup was found for ", lost, " of ", running, " containers"),
            "The runtime's slower figures stand in for them. See that --cgroup-root and "
            "--proc-root are the node's, and that cristat shares the node's process IDs."};
  }
  return {kOk, StrCat(under_systemd > 0 ? "systemd" : "cgroupfs", ", with the cgroups of ", running,
                      " of ", running, " containers found")};
}

// Checks that a limit on file descriptors lets a full node's cgroup files stay open. `whose` begins
// the message, as in "the agent's".
Finding CheckDescriptorLimit(const Inventory& inventory, uint64_t limit, const std::string& whose) {
  constexpr uint64_t kMinLimit = 256;
  constexpr uint64_t kForConnections = 1024;
  constexpr uint64_t kForEachCgroup = 6;
  constexpr uint64_t kCgroupsOfAFullNode = 110 * 4;
  uint64_t cgroups = 0;
  for (const Pod& pod : inventory.pods) cgroups += 2 + pod.running.size();
  const uint64_t wanted = kForConnections + kForEachCgroup * std::max(cgroups, kCgroupsOfAFullNode);
  const std::string seen = StrCat(whose, " limit is ", limit);
  if (limit >= wanted) return {kOk, seen};
  return {limit < kMinLimit ? kFailure : kWarning,
          StrCat(seen, limit < kMinLimit ? ", too few for kubelet's connections and the disk walks"
                                         : ", so on a full node files are opened for each read"),
          StrCat("Raise the hard limit to ", wanted, " or more: LimitNOFILE= in a unit.")};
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
      add("driver", CheckCgroupDriver(*sampler.store().Latest()->inventory));
    } else {
      add("driver", {kFailure, "the runtime lists no containers", "See the runtime's log."});
    }
    const std::shared_ptr<const Inventory> inventory = sampler.store().Latest()->inventory;
    add("permissions", CheckPermissions(node_.host, *inventory));
    add("descriptors",
        agent != nullptr
            ? CheckDescriptorLimit(*inventory, agent->descriptor_limit, "the agent's")
            : CheckDescriptorLimit(*inventory, sampler.agent().descriptor_limit, "the"));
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
