#include "agent/node/runtime/inventory.h"

#include <algorithm>
#include <span>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"
#include "agent/base/text.h"
#include "agent/node/runtime/verbose_info.h"
#include "proto/cri.pb.h"

namespace cristat::runtime {
namespace {

using Pairs = google::protobuf::RepeatedPtrField<v1::Pair>;

constexpr Duration kListTimeout = 10s;
// A sandbox's status needs its shim, which may be stuck.
constexpr Duration kStatusTimeout = 3s;
// Stats calls wait for the inventory, so one that has failed before gets less time.
constexpr Duration kRetryTimeout = 250ms;
constexpr Duration kRetryInterval = 10s;
constexpr Duration kRetryIntervalAtResourceLimit = 1s;

Labels ToLabels(const Pairs& pairs) {
  Labels labels;
  labels.reserve(pairs.size());
  for (const v1::Pair& pair : pairs) {
    labels.emplace_back(ValidUtf8(pair.key()), ValidUtf8(pair.value()));
  }
  std::ranges::sort(labels);
  return labels;
}

template <typename Listed>
Identity IdentityOf(const Listed& listed) {
  return {.id = ValidUtf8(listed.id()),
          .name = ValidUtf8(listed.metadata().name()),
          .attempt = listed.metadata().attempt(),
          .created_at = FromUnixNanos(listed.created_at()),
          .labels = ToLabels(listed.labels()),
          .annotations = ToLabels(listed.annotations())};
}

VerboseInfo InfoIn(const Pairs& pairs) {
  for (const v1::Pair& pair : pairs) {
    if (pair.key() == "info") return ParseVerboseInfo(pair.value());
  }
  return {};
}

Container::State ToState(v1::ContainerState state) {
  switch (state) {
    case v1::CREATED:
      return Container::State::kCreated;
    case v1::RUNNING:
      return Container::State::kRunning;
    case v1::EXITED:
      return Container::State::kExited;
    default:
      return Container::State::kUnknown;
  }
}

// Kubelet mounts a volume from <uid>/volumes/<plugin>/<name>, and a part of one from
// <uid>/volume-subpaths/<name>.
std::vector<VolumeMount> VolumeMountsIn(const v1::ContainerStatusResponse::Status& status,
                                        const std::string& pod_uid) {
  std::vector<VolumeMount> mounts;
  for (const auto& mount : status.mounts()) {
    const std::vector<absl::string_view> parts = absl::StrSplit(mount.host_path(), '/');
    const std::span below(std::ranges::find(parts, pod_uid), parts.end());
    const size_t name = below.size() > 3 && below[1] == "volumes"           ? 3
                        : below.size() > 2 && below[1] == "volume-subpaths" ? 2
                                                                            : 0;
    if (name > 0) mounts.push_back(MakeVolumeMount(mount.container_path(), ValidUtf8(below[name])));
  }
  return mounts;
}

std::string LayerFilesystem(const Client& client) {
  const auto reply =
      client.Call<v1::ImageFilesystemsResponse>(kImageService, "ImageFsInfo", kStatusTimeout);
  if (!reply.ok()) return "";
  const auto& filesystems = reply->containers().empty() ? reply->images() : reply->containers();
  return filesystems.empty() ? "" : filesystems[0].id().mount_point();
}

// Turns one pair of lists into pods.
class InventoryBuilder {
 public:
  InventoryBuilder(Locator& locator, const Client& client, const Inventory& previous,
                   KeyAllocator& keys, bool retry, Inventory& next)
      : client_(client), keys_(keys), retry_(retry), next_(next), locator_(locator) {
    for (const Pod& pod : previous.pods) {
      known_sandboxes_[pod.sandbox->id] = pod.sandbox;
      if (pod.sandbox->cgroup_created_at != kEpoch)
        known_cgroups_[pod.sandbox->pod.cgroup] = pod.sandbox.get();
      for (const auto& container : pod.containers) known_containers_[container->id] = container;
    }
  }

  void AddSandboxes(const v1::ListSandboxesResponse& list) {
    std::vector<Sandbox*> untried, retried;
    for (const v1::Sandbox& listed : list.items()) {
      if (listed.id().empty() || pod_index_.contains(listed.id())) continue;
      const bool ready = listed.state() == v1::READY;
      std::shared_ptr<const Sandbox> sandbox = known_sandboxes_[listed.id()];
      if (sandbox && sandbox->name.empty()) sandbox = nullptr;  // A placeholder from PodOf.
      if (!sandbox || sandbox->pod.live != ready || (ready && !sandbox->described && retry_)) {
        auto changed = std::make_shared<Sandbox>(sandbox ? *sandbox : NewSandbox(listed));
        changed->pod.live = changed->pause.live = ready;
        if (ready) (sandbox && sandbox->pod.live ? retried : untried).push_back(changed.get());
        sandbox = std::move(changed);
      }
      pod_index_[listed.id()] = next_.pods.size();
      next_.pods.push_back({std::move(sandbox)});
    }
    DescribeEach(untried, /*is_retry=*/false);
    DescribeEach(retried, /*is_retry=*/true);
  }

  void AddContainers(const v1::ListContainersResponse& list) {
    std::vector<std::pair<Container*, const Sandbox*>> undescribed;
    std::vector<std::string> requests;
    for (const v1::Container& listed : list.items()) {
      if (listed.id().empty()) continue;
      Pod& pod = PodOf(listed.sandbox_id());
      const Container::State state = ToState(listed.state());
      std::shared_ptr<const Container> container = known_containers_[listed.id()];
      if (!container || container->state != state || (!container->described && retry_)) {
        auto changed = std::make_shared<Container>(
            container ? *container
                      : Container{IdentityOf(listed), keys_.NewTarget(Role::kContainer)});
        changed->state = state;
        changed->target.live = state == Container::State::kRunning;
        changed->described = !changed->target.live && state != Container::State::kExited;
        if (!changed->described) {
          undescribed.emplace_back(changed.get(), pod.sandbox.get());
          requests.push_back(RequestFor(listed.id(), /*verbose=*/changed->target.live));
        }
        container = std::move(changed);
      }
      pod.containers.push_back(std::move(container));
    }
    client_.CallEach(kRuntimeService, "ContainerStatus", requests, kStatusTimeout,
                     [&](size_t i, const auto& reply) {
                       const auto status = Client::Decode<v1::ContainerStatusResponse>(reply);
                       const auto [container, sandbox] = undescribed[i];
                       if (status.ok()) return Describe(*container, *sandbox, *status);
                       const auto& known = known_containers_[container->id];
                       RecordError("container " + container->id, status.status(),
                                   /*is_retry=*/known && known->state == container->state);
                     });
  }

  // The runtime cannot describe a sandbox whose shim is stuck, but its containers show its cgroup.
  void InferPodCgroups() {
    for (Pod& pod : next_.pods) {
      if (pod.sandbox->described || !pod.sandbox->pod.live || !pod.sandbox->pod.cgroup.empty())
        continue;
      for (const auto& container : pod.containers) {
        std::string cgroup = locator_.PodCgroupAbove(container->target.cgroup, pod.sandbox->uid);
        if (cgroup.empty()) continue;
        auto changed = std::make_shared<Sandbox>(*pod.sandbox);
        changed->pod.cgroup = std::move(cgroup);
        pod.sandbox = std::move(changed);
        break;
      }
    }
  }

  const PodSource::LoadErrors& load_errors() const { return load_errors_; }

 private:
  // Only a timeout is a fault. Any other failure may mean that the subject was removed after it was
  // listed.
  void RecordError(const std::string& subject, const absl::Status& failure, bool is_retry) {
    load_errors_.should_retry_now |= !is_retry;
    if (absl::IsDeadlineExceeded(failure)) load_errors_.faults.Add(subject, "no status in time");
  }

  Sandbox NewSandbox(const v1::Sandbox& listed) {
    Sandbox sandbox{IdentityOf(listed), keys_.NewTarget(Role::kPod), keys_.NewTarget(Role::kPause)};
    sandbox.uid = ValidUtf8(listed.metadata().uid());
    sandbox.namespace_name = ValidUtf8(listed.metadata().namespace_name());
    sandbox.isolated = NamesIsolatingRuntime(listed.runtime_handler());
    const bool is_static = LabelValue(sandbox.annotations, "kubernetes.io/config.source") == "file";
    sandbox.workload = is_static
                           ? Workload{"Pod", sandbox.name}
                           : WorkloadByLabels(sandbox.name, sandbox.labels, sandbox.created_at);
    return sandbox;
  }

  // A container whose sandbox is not listed gets a nameless placeholder that is never ready.
  Pod& PodOf(const std::string& sandbox_id) {
    const auto [index, is_new] = pod_index_.try_emplace(sandbox_id, next_.pods.size());
    if (is_new) {
      std::shared_ptr<const Sandbox> sandbox = known_sandboxes_[sandbox_id];
      if (!sandbox || !sandbox->name.empty()) {
        v1::Sandbox unlisted;
        unlisted.set_id(sandbox_id);
        sandbox = std::make_shared<Sandbox>(NewSandbox(unlisted));
      }
      next_.pods.push_back({std::move(sandbox)});
    }
    return next_.pods[index->second];
  }

  void DescribeEach(const std::vector<Sandbox*>& undescribed, bool is_retry) {
    std::vector<std::string> requests;
    requests.reserve(undescribed.size());
    for (const Sandbox* sandbox : undescribed) {
      requests.push_back(RequestFor(sandbox->id, /*verbose=*/true));
    }
    client_.CallEach(kRuntimeService, "PodSandboxStatus", requests,
                     is_retry ? kRetryTimeout : kStatusTimeout, [&](size_t i, const auto& reply) {
                       const auto status = Client::Decode<v1::SandboxStatusResponse>(reply);
                       if (status.ok()) return Describe(*undescribed[i], *status);
                       RecordError("pod sandbox " + undescribed[i]->id, status.status(), is_retry);
                     });
  }

  void Describe(Sandbox& sandbox, const v1::SandboxStatusResponse& reply) {
    const VerboseInfo info = InfoIn(reply.info());
    sandbox.isolated |= info.isolated;
    sandbox.image = ValidUtf8(info.image);
    sandbox.log_folder = info.log_folder;
    sandbox.host_network = reply.status().linux_status().namespaces().options().network() ==
                           v1::SandboxStatusResponse::NODE;
    sandbox.ip = reply.status().network().ip();
    sandbox.pause.pid = info.pid;
    const std::string pause_cgroup = sandbox.isolated ? "" : locator_.Cgroup(sandbox.id, info);
    if (HitResourceLimit()) return;
    sandbox.described = true;
    sandbox.pause.cgroup = pause_cgroup;
    sandbox.pause.counting_since = sandbox.created_at;
    sandbox.pod.cgroup = locator_.PodCgroup(info, pause_cgroup);
    DatePodCgroup(sandbox);
  }

  void DatePodCgroup(Sandbox& sandbox) {
    if (sandbox.attempt == 0) {
      sandbox.cgroup_created_at = sandbox.pod.counting_since = sandbox.created_at;
    } else if (const Sandbox* earlier = known_cgroups_[sandbox.pod.cgroup]) {
      sandbox.cgroup_created_at = earlier->cgroup_created_at;
    } else if (!sandbox.pod.cgroup.empty()) {
      sandbox.cgroup_created_at = locator_.CgroupCreationTime(sandbox.pod.cgroup);
    }
  }

  // If the locator lacked descriptors or memory, its results are dropped and the status is asked
  // for again.
  bool HitResourceLimit() {
    const std::optional<Faults> faults = locator_.TakeResourceFaults();
    if (!faults) return false;
    load_errors_.hit_resource_limit = true;
    load_errors_.faults.Add(*faults);
    return true;
  }

  // Kubelet mounts files from the pod's directory into each container, which shows where its root
  // is.
  void LearnKubeletRoot(const Sandbox& sandbox, const v1::ContainerStatusResponse::Status& status) {
    for (const auto& mount : status.mounts()) {
      const size_t at = mount.host_path().find("/pods/" + sandbox.uid + "/");
      if (at == std::string::npos) continue;
      const std::string root = mount.host_path().substr(0, at);
      if (!locator_.HasPodDirectory(next_.kubelet_root, sandbox.uid) &&
          locator_.HasPodDirectory(root, sandbox.uid)) {
        next_.kubelet_root = root;
      }
      return;
    }
  }

  void Describe(Container& container, const Sandbox& sandbox,
                const v1::ContainerStatusResponse& reply) {
    const VerboseInfo info = InfoIn(reply.info());
    if (container.image.empty()) {
      container.image = ValidUtf8(info.image.empty() ? reply.status().image().image() : info.image);
    }
    container.mounts = VolumeMountsIn(reply.status(), sandbox.uid);
    container.log_path = reply.status().log_path();
    container.oom_killed = reply.status().reason() == "OOMKilled";
    if (container.state == Container::State::kExited) {
      container.exit = {reply.status().exit_code(), ValidUtf8(reply.status().reason()),
                        FromUnixNanos(reply.status().started_at()),
                        FromUnixNanos(reply.status().finished_at())};
    }
    if (container.target.live) {
      container.target.pid = info.pid;
      // The runtime's own work to start it is charged to the cgroup, before the start is stamped.
      container.target.counting_since = container.created_at;
      container.target.cpu_shares = info.cpu_shares;
      LearnKubeletRoot(sandbox, reply.status());
    }
    if (container.target.live && !sandbox.isolated && !info.isolated) {
      std::string cgroup = locator_.Cgroup(container.id, info);
      std::string layer = locator_.WritableLayer(container.id, info, next_.layer_filesystem);
      if (HitResourceLimit()) return;
      container.target.cgroup = std::move(cgroup);
      container.writable_layer = std::move(layer);
    }
    container.described = true;
  }

  const Client& client_;
  KeyAllocator& keys_;
  bool retry_;
  Inventory& next_;
  Locator& locator_;
  PodSource::LoadErrors load_errors_;
  absl::flat_hash_map<std::string, std::shared_ptr<const Sandbox>> known_sandboxes_;
  absl::flat_hash_map<std::string, std::shared_ptr<const Container>> known_containers_;
  absl::flat_hash_map<std::string, const Sandbox*> known_cgroups_;
  absl::flat_hash_map<std::string, size_t> pod_index_;
};

bool IsLayoutUnknown(const Inventory& inventory) {
  bool looked_for_one = false;
  for (const Pod& pod : inventory.pods) {
    const Sandbox& sandbox = *pod.sandbox;
    if (!sandbox.pod.cgroup.empty() || !sandbox.pause.cgroup.empty()) return false;
    for (const auto& container : pod.containers) {
      if (!container->target.cgroup.empty()) return false;
      looked_for_one |= container->target.live && container->described && !sandbox.isolated;
    }
  }
  return looked_for_one;
}

}  // namespace

absl::StatusOr<Inventory> RuntimePods::Load(const Inventory& previous, KeyAllocator& keys) {
  // Containers first: the sandbox of each then exists by the time sandboxes are listed.
  const auto containers =
      client_.Call<v1::ListContainersResponse>(kRuntimeService, "ListContainers", kListTimeout);
  if (!containers.ok()) {
    next_retry_ = {};
    return containers.status();
  }
  const auto sandboxes =
      client_.Call<v1::ListSandboxesResponse>(kRuntimeService, "ListPodSandbox", kListTimeout);
  if (!sandboxes.ok()) return sandboxes.status();

  const bool retry = MonoNow() >= next_retry_;
  Inventory next;
  next.kubelet_root = previous.kubelet_root;
  // A runtime may come back with another root. Naming a directory that is gone fails kubelet's
  // summary.
  if (retry) next.layer_filesystem = LayerFilesystem(client_);
  if (next.layer_filesystem.empty()) next.layer_filesystem = previous.layer_filesystem;
  const std::unique_ptr<Locator> locator = make_locator_();
  InventoryBuilder builder(*locator, client_, previous, keys, retry, next);
  builder.AddSandboxes(*sandboxes);
  builder.AddContainers(*containers);
  builder.InferPodCgroups();
  const bool awaits_retry = load_errors_.hit_resource_limit && !retry;
  load_errors_ = builder.load_errors();
  if (retry) next_retry_ = MonoNow() + kRetryInterval;
  if (load_errors_.hit_resource_limit) next_retry_ = MonoNow() + kRetryIntervalAtResourceLimit;
  // Retry at once: if the runtime hangs, the next list calls block until it is back.
  if (load_errors_.should_retry_now) next_retry_ = {};
  load_errors_.hit_resource_limit |= awaits_retry;

  next.layout_unknown = IsLayoutUnknown(next);
  if (next.layout_unknown) {
    layout_log_.Failed("finding cgroups",
                       "no container's was found, so the runtime's stats are used; "
                       "is --cgroup-root the node's?");
  } else {
    layout_log_.Succeeded("finding cgroups");
  }
  return next;
}

}  // namespace cristat::runtime
