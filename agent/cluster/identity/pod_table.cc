#include "agent/cluster/identity/pod_table.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/history/wire/pod_updates.h"

namespace cristat::cluster {
namespace {

using kube::Member;

// Room for some 10,000 pods of Deployments, or 4,000 of Jobs, whose labels are their own.
constexpr size_t kMaxDeletedBytes = 6 << 20;
constexpr Duration kMaxDeletedAge = 7 * 24h;

// Kubelet gives a pod that was deleted by force this long to stop.
constexpr Duration kMinGracePeriod = 2s;

// Counts in full what few pods share, since the others may all be gone before this one is.
size_t EstimateBytes(const std::string& key, const BoundPod& pod) {
  constexpr size_t kIndexBytes = 160;
  size_t shared = pod.controller ? 2 * sizeof(Controller) : 0;
  for (const auto& label : *pod.labels) {
    shared += sizeof(label) + label.first.size() + label.second.size();
  }
  const auto users = static_cast<size_t>(std::max(pod.labels.use_count() - 1, 1L));
  return sizeof(pod) + kIndexBytes + 2 * key.size() + shared / users;
}

void SetActive(bool is_active, BoundPod& pod) {
  if (std::exchange(pod.is_active, is_active) == is_active || !pod.controller) return;
  is_active ? ++pod.controller->active_pods : --pod.controller->active_pods;
}

}  // namespace

std::vector<FormerWorkload> BoundPod::FormerWorkloads() const {
  std::vector<FormerWorkload> all = formers;
  if (!controller) return all;
  const MonoTime controlled_since = all.empty() ? first_seen : all.back().until;
  std::ranges::copy_if(controller->formers, std::back_inserter(all),
                       [&](const auto& former) { return former.until >= controlled_since; });
  return all;
}

PodTable::Object::Object(const kube::Json& pod)
    : spec(kube::ReadPodSpec(pod)),
      encoded_spec(push::EncodeSpec(spec)),
      key(absl::StrCat(spec.namespace_name, "/", spec.name, "/", kube::MetadataText(pod, "uid"))),
      node(kube::Text(Member(pod, "spec", "nodeName"))),
      controller(kube::ReadController(pod)),
      created_at(kube::Timestamp(Member(pod, "metadata", "creationTimestamp"))),
      bound_at(created_at),
      version(kube::ReadVersion(pod)),
      is_mirror(spec.uid != kube::MetadataText(pod, "uid")),
      has_ended(Member(pod, "status", "phase") == "Succeeded" ||
                Member(pod, "status", "phase") == "Failed"),
      ends(ReadPodEnds(pod)),
      status(ReadPodStatus(pod)) {
  // Until kubelet has started the pod, the condition is the API server's own.
  const kube::Json* scheduled = kube::TrueCondition(pod, "PodScheduled");
  if (scheduled != nullptr && Member(pod, "status", "startTime").IsNull()) {
    bound_at = std::max(bound_at, kube::Timestamp(Member(*scheduled, "lastTransitionTime")));
  }
  if (is_mirror) bound_at = kEpoch;  // A static pod runs before it has a mirror.
}

BoundPod& PodTable::Put(Object object, Controllers& controllers, uint64_t list, uint64_t revision,
                        absl::FunctionRef<void(const Object&, BoundPod&)> note) {
  const auto [entry, is_new] = pods_.try_emplace(object.key);
  BoundPod& pod = entry->second;
  if (is_new) {
    pod = {.namespace_name = object.spec.namespace_name,
           .name = object.spec.name,
           .uid = object.spec.uid,
           .node = texts_.Intern(object.node),
           .created_at = object.created_at,
           .bound_at = object.bound_at,
           .first_seen = MonoNow(),
           .is_mirror = object.is_mirror};
    by_node_.try_emplace(object.node, other_nodes_).first->second.pods.push_back(&pod);
    if (!pod.is_mirror) by_uid_.emplace(pod.uid, &pod);
  } else if (pod.list == 0) {
    // It has come back with a restored etcd.
    const auto deleted = std::ranges::find(deleted_, entry, &Deleted::pod);
    deleted_bytes_ -= deleted->bytes;
    deleted_.erase(deleted);
  }
  std::shared_ptr<Controller> controller;
  if (!object.controller.object.kind.empty()) {
    controller = controllers.Named(pod.namespace_name, object.controller);
    if (controller->guess.kind.empty()) controller->guess = object.spec.workload;
  }
  if (!is_new && controller != pod.controller) {
    pod.formers = pod.FormerWorkloads();
    AddFormer({pod.workload(), MonoNow()}, pod.formers);
  }
  auto labels = labels_.Intern(std::move(object.spec.labels));
  auto spec = object.has_ended ? nullptr : texts_.Intern(std::move(object.encoded_spec));
  if (controller != pod.controller || labels != pod.labels || spec != pod.spec) {
    pod.revision = revision;
  }
  const bool was_active = pod.is_active;
  SetActive(false, pod);
  pod.controller = std::move(controller);
  SetActive(was_active, pod);
  if (!is_new && labels != pod.labels) pod.relabelled_at = MonoNow();
  pod.labels = std::move(labels);
  note(object, pod);
  SetActive(!object.has_ended && !object.ends.deleted_at, pod);
  pod.spec = std::move(spec);
  pod.status = texts_.Intern(std::move(object.status));
  pod.running = texts_.Intern(absl::StrJoin(object.ends.running, ","));
  pod.requested_millicores = object.spec.requests.millicores.value_or(0);
  pod.requested_bytes = object.spec.requests.memory.value_or(0);
  pod.ended_at = object.has_ended ? std::optional(pod.ended_at.value_or(MonoNow())) : std::nullopt;
  pod.version = object.version;
  pod.list = list;
  return pod;
}

void PodTable::Remove(const std::string& key, uint64_t revision) {
  const auto entry = pods_.find(key);
  if (entry != pods_.end() && entry->second.list != 0) Delete(entry, revision);
  while (deleted_bytes_ > kMaxDeletedBytes) ForgetOldest();
}

void PodTable::RemoveBefore(uint64_t list, uint64_t revision) {
  for (auto entry = pods_.begin(); entry != pods_.end(); ++entry) {
    if (entry->second.list != 0 && entry->second.list < list) Delete(entry, revision);
  }
  while (deleted_bytes_ > kMaxDeletedBytes) ForgetOldest();
}

void PodTable::Delete(Pods::iterator entry, uint64_t revision) {
  BoundPod& pod = entry->second;
  if (!pod.ended_at) {
    pod.ended_at = MonoNow() + kMinGracePeriod;
    pod.revision = revision;
  }
  SetActive(false, pod);
  pod.spec = nullptr;
  pod.list = 0;
  deleted_bytes_ += deleted_.emplace_back(Deleted{entry, EstimateBytes(entry->first, pod)}).bytes;
}

void PodTable::ForgetOldest() {
  const auto [entry, bytes] = deleted_.front();
  deleted_.pop_front();
  deleted_bytes_ -= bytes;
  const BoundPod& pod = entry->second;
  if (WithUid(pod.uid) == &pod) by_uid_.erase(pod.uid);
  OnNode& node = by_node_[*pod.node];
  std::erase(node.pods, &pod);
  node.forgotten_until = std::max(node.forgotten_until, pod.ended_at);
  if (node.pods.empty()) {
    other_nodes_.forgotten_until = std::max(other_nodes_.forgotten_until, node.forgotten_until);
    by_node_.erase(*pod.node);
  }
  pods_.erase(entry);
}

void PodTable::Tidy(absl::FunctionRef<bool(const BoundPod&)> have_notes_expired) {
  for (auto& [key, pod] : pods_) {
    if (pod.notes && have_notes_expired(pod)) pod.notes = nullptr;
  }
  const std::optional<MonoTime> oldest_kept = MonoNow() - kMaxDeletedAge;
  while (!deleted_.empty() && deleted_.front().pod->second.ended_at < oldest_kept) ForgetOldest();
  texts_.Tidy();
  labels_.Tidy();
}

const PodTable::OnNode& PodTable::On(const std::string& node) const {
  const auto found = by_node_.find(node);
  return found == by_node_.end() ? other_nodes_ : found->second;
}

const BoundPod* PodTable::WithUid(const std::string& uid) const {
  const auto found = by_uid_.find(uid);
  return found == by_uid_.end() ? nullptr : found->second;
}

BoundPod* PodTable::WithKey(const std::string& key) {
  const auto found = pods_.find(key);
  return found == pods_.end() ? nullptr : &found->second;
}

BoundPod* PodTable::Find(const std::string& namespace_name, const std::string& name,
                         const std::string& uid) {
  BoundPod* newest = nullptr;
  // Keys that begin with the namespace and the name are those of the name.
  for (BoundPod* pod : In(absl::StrCat(namespace_name, "/", name))) {
    if (pod->uid == uid && (newest == nullptr || pod->created_at > newest->created_at))
      newest = pod;
  }
  return newest;
}

std::vector<BoundPod*> PodTable::In(const std::string& namespace_name) {
  const std::string prefix = namespace_name + "/";
  std::vector<BoundPod*> found;
  for (auto entry = pods_.lower_bound(prefix);
       entry != pods_.end() && entry->first.starts_with(prefix); ++entry) {
    found.push_back(&entry->second);
  }
  return found;
}

std::vector<const BoundPod*> PodTable::Named(const std::string& namespace_name,
                                             const std::string& name) const {
  const std::string prefix = absl::StrCat(namespace_name, "/", name, "/");
  std::vector<const BoundPod*> found;
  for (auto entry = pods_.lower_bound(prefix);
       entry != pods_.end() && entry->first.starts_with(prefix); ++entry) {
    found.push_back(&entry->second);
  }
  return found;
}

}  // namespace cristat::cluster
