#include "agent/model/inventory.h"

#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace cristat {
namespace {

void ChooseRunning(Pod& pod) {
  // Earlier attempts first: before it lowers a memory limit, kubelet fills in the missing values
  // of only the first container of each name, and refuses if any is left without.
  std::ranges::sort(pod.containers, [](const auto& a, const auto& b) {
    return std::tie(a->name, a->created_at, a->id) < std::tie(b->name, b->created_at, b->id);
  });
  pod.running.clear();
  for (const auto& container : pod.containers) {
    if (!container->target.live) continue;
    if (!pod.running.empty() && pod.running.back()->name == container->name) pod.running.pop_back();
    pod.running.push_back(container.get());
  }
}

}  // namespace

absl::string_view WithoutCrunChild(absl::string_view cgroup) {
  absl::string_view scope = cgroup;
  const bool is_child = absl::ConsumeSuffix(&scope, kCrunChild) && absl::ConsumeSuffix(&scope, "/");
  return is_child && absl::EndsWith(scope, ".scope") ? scope : cgroup;
}

bool IsCrioCgroup(absl::string_view cgroup) {
  cgroup = WithoutCrunChild(cgroup);
  return absl::StartsWith(cgroup.substr(cgroup.rfind('/') + 1), "crio-");
}

VolumeMount MakeVolumeMount(absl::string_view path, absl::string_view volume) {
  return {absl::StrJoin(absl::StrSplit(path, '/', absl::SkipEmpty()), "/"), std::string{volume}};
}

void Inventory::Index() {
  // Pods are sorted by name, and those of one name with the newest first.
  std::ranges::sort(pods, [](const Pod& first, const Pod& second) {
    const Sandbox& a = *first.sandbox;
    const Sandbox& b = *second.sandbox;
    return std::tie(a.namespace_name, a.name, b.created_at, a.id) <
           std::tie(b.namespace_name, b.name, a.created_at, b.id);
  });
  liveness = {};
  const auto add = [this](const Target& target) { liveness.Emplace(target.key, target.live); };
  for (const Group& group : groups) add(group.target);
  for (const EndedContainer& gone : ended) liveness.Emplace(gone.container->target.key, false);

  absl::flat_hash_set<std::pair<absl::string_view, absl::string_view>> names;
  for (Pod& pod : pods) {
    const Sandbox& sandbox = *pod.sandbox;
    ChooseRunning(pod);
    pod.shown = (sandbox.pod.live || !pod.running.empty()) && !sandbox.name.empty() &&
                names.emplace(sandbox.namespace_name, sandbox.name).second;
    add(sandbox.pod);
    add(sandbox.pause);
    for (const auto& container : pod.containers) add(container->target);
  }
}

void Inventory::PrefetchTargets() const {
  for (const Pod& pod : pods) {
    Prefetch(pod.sandbox->pod);
    Prefetch(pod.sandbox->pause);
    PrefetchAll(pod.containers);
    PrefetchAll(pod.running);
  }
  for (const Pod& pod : pods) {
    for (const auto& container : pod.containers) Prefetch(container->target);
  }
}

bool Inventory::HasScheduledPod() const {
  return std::ranges::any_of(pods, [](const Pod& pod) {
    return !pod.running.empty() &&
           LabelValue(pod.sandbox->annotations, "kubernetes.io/config.source") == "api";
  });
}

bool Inventory::HasSameContent(const Inventory& other) const {
  const auto content = [](const Inventory& i) {
    return std::tie(i.pods, i.ended, i.groups, i.system_containers, i.layer_filesystem,
                    i.kubelet_root, i.layout_unknown);
  };
  return content(*this) == content(other);
}

}  // namespace cristat
