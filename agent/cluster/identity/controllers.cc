#include "agent/cluster/identity/controllers.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace cristat::cluster {
namespace {

constexpr size_t kMaxFormers = 8;

// A node chooses the name to look for, and must not keep the lock for long.
constexpr int kMaxNamesakes = 100;

std::string ControllerKey(const std::string& namespace_name, const kube::ControllerRef& ref) {
  return absl::StrCat(namespace_name, "/", ref.object.kind, "/", ref.object.name, "/", ref.uid);
}

kube::ControllerRef RefTo(const std::string& kind, const kube::Json& object) {
  return {{kind, kube::MetadataText(object, "name")}, kube::MetadataText(object, "uid")};
}

DesiredPods ReadDesiredPods(const std::string& kind, const kube::Json& object) {
  using kube::Member;
  const auto number = [](const kube::Json& value) { return value.IsUint() ? value.GetUint() : 0; };
  const kube::Json& spec = Member(object, "spec");
  const kube::Json& strategy = Member(spec, "updateStrategy");
  DesiredPods desired{.replaces_pods = Member(strategy, "type") == "RollingUpdate",
                      .first_ordinal = number(Member(spec, "ordinals", "start")),
                      .partition = number(Member(strategy, "rollingUpdate", "partition"))};
  if (Member(spec, "replicas").IsUint()) desired.replicas = number(Member(spec, "replicas"));
  const kube::Json& of_owner =
      Member(object, "metadata", "annotations", "deployment.kubernetes.io/desired-replicas");
  if (uint64_t count = 0; absl::SimpleAtoi(kube::Text(of_owner), &count))
    desired.replicas_of_owner = count;
  desired.revision = kind == "ReplicaSet" ? kube::ReadRevision(object)
                     : kind == "StatefulSet"
                         ? kube::Text(Member(object, "status", "updateRevision"))
                         : kube::Text(Member(object, "metadata", "annotations",
                                             "deprecated.daemonset.template.generation"));
  return desired;
}

}  // namespace

void AddFormer(FormerWorkload former, std::vector<FormerWorkload>& list) {
  if (list.size() == kMaxFormers) list.erase(list.begin());
  list.push_back(std::move(former));
}

void Controllers::Put(const std::string& kind, const kube::Json& object, uint64_t list,
                      uint64_t revision) {
  Controller& controller = *Named(kube::MetadataText(object, "namespace"), RefTo(kind, object));
  controller.list = list;
  controller.desired = ReadDesiredPods(kind, object);
  // A set is a workload itself, even if an operator owns it.
  Workload owner = kube::ReadController(object).object;
  if (owner.kind.empty() || kind == "StatefulSet" || kind == "DaemonSet")
    owner = controller.ref.object;
  if (owner == controller.owner) return;
  if (!controller.owner.kind.empty()) AddFormer({controller.owner, MonoNow()}, controller.formers);
  controller.owner = std::move(owner);
  controller.version = std::max<uint64_t>(kube::ReadVersion(object), 1);
  controller.revision = revision;
}

void Controllers::Remove(const std::string& kind, const kube::Json& object) {
  Named(kube::MetadataText(object, "namespace"), RefTo(kind, object))->list = 0;
}

void Controllers::RemoveBefore(const std::string& kind, uint64_t list) {
  for (const auto& [key, controller] : controllers_) {
    if (controller->ref.object.kind == kind && controller->list < list) controller->list = 0;
  }
}

void Controllers::Tidy() {
  absl::erase_if(controllers_, [](const auto& entry) {
    return entry.second->list == 0 && entry.second.use_count() == 1;
  });
}

std::shared_ptr<Controller> Controllers::Named(const std::string& namespace_name,
                                               const kube::ControllerRef& ref) {
  std::shared_ptr<Controller>& controller = controllers_[ControllerKey(namespace_name, ref)];
  if (!controller) controller = std::make_shared<Controller>(Controller{ref});
  return controller;
}

std::optional<Workload> Controllers::Correct(const std::string& namespace_name,
                                             const std::string& pod, const Workload& guess) const {
  if (guess.kind == "ReplicaSet" || guess.kind == "Job") {
    return OwnerOfAll(absl::StrCat(namespace_name, "/", guess.kind, "/", guess.name, "/"));
  }
  if (guess.kind == "StatefulSet" || guess.kind == "DaemonSet") return std::nullopt;
  absl::string_view prefix = GeneratedPrefix(pod);
  const bool is_whole = absl::ConsumeSuffix(&prefix, "-");
  const bool is_cut = PodNamePrefix(GeneratedPrefix(pod)) == GeneratedPrefix(pod);
  if (!is_whole && !is_cut) return std::nullopt;
  for (const char* kind : {"/ReplicaSet/", "/Job/"}) {
    auto owner = OwnerOfAll(absl::StrCat(namespace_name, kind, prefix, is_cut ? "" : "/"));
    if (owner) return owner;
  }
  return std::nullopt;
}

std::map<std::string, std::string> Controllers::RevisionsOf(const std::string& namespace_name,
                                                            const Workload& owner) const {
  // Kubernetes cuts the owner's name to make room for the hash.
  constexpr size_t kMaxOwnerBytes = 240;
  const std::string prefix =
      absl::StrCat(namespace_name, "/ReplicaSet/", owner.name.substr(0, kMaxOwnerBytes));
  std::map<std::string, std::string> revisions;
  for (auto entry = controllers_.lower_bound(prefix);
       entry != controllers_.end() && entry->first.starts_with(prefix); ++entry) {
    const Controller& set = *entry->second;
    const std::string& name = set.ref.object.name;
    if (set.owner != owner || set.list == 0 || set.desired.revision.empty()) continue;
    revisions[name.substr(name.rfind('-') + 1)] = set.desired.revision;
  }
  return revisions;
}

std::string Controllers::NewestRevision(const std::string& namespace_name,
                                        const Controller& replica_set) const {
  std::string newest = replica_set.desired.revision;
  if (newest.empty()) return newest;
  for (const auto& [hash, revision] : RevisionsOf(namespace_name, replica_set.owner)) {
    if (std::pair(revision.size(), revision) > std::pair(newest.size(), newest)) newest = revision;
  }
  return newest;
}

std::optional<Workload> Controllers::OwnerOfAll(const std::string& key_prefix) const {
  std::optional<Workload> owner;
  auto entry = controllers_.lower_bound(key_prefix);
  for (int count = 0; entry != controllers_.end() && entry->first.starts_with(key_prefix);
       ++entry) {
    const Workload& other = entry->second->owner;
    if (++count > kMaxNamesakes || other.kind.empty() || (owner && other != *owner)) {
      return std::nullopt;
    }
    owner = other;
  }
  return owner;
}

}  // namespace cristat::cluster
