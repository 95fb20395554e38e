#include "agent/cluster/cluster.h"

namespace cristat::cluster {

void Cluster::PutPod(PodObject pod, uint64_t list) {
  const MutexLock lock(mutex_);
  const auto record = std::make_shared<const PodRecord>(
      PodRecord{std::move(pod.name), std::move(pod.uid), pod.ready_since,
                traits_.Intern(std::move(pod.traits)), nodes_[pod.node_name].node, list,
                std::move(pod.late_starts), pod.readiness});
  PodsByName& pods = pods_[pod.namespace_name];
  pods.erase(record->name);
  pods.emplace(record->name, record);
}

void Cluster::RemovePod(const std::string& namespace_name, const std::string& name) {
  const MutexLock lock(mutex_);
  const auto pods = pods_.find(namespace_name);
  if (pods == pods_.end()) return;
  pods->second.erase(name);
  if (pods->second.empty()) pods_.erase(pods);
}

void Cluster::RemovePodsBefore(uint64_t list) {
  const MutexLock lock(mutex_);
  for (auto& [namespace_name, pods] : pods_) {
    absl::erase_if(pods, [list](const auto& entry) { return entry.second->list < list; });
  }
  absl::erase_if(pods_, [](const auto& entry) { return entry.second.empty(); });
}

void Cluster::PutNode(NodeObject node, uint64_t list) {
  const MutexLock lock(mutex_);
  ListedNode& listed = nodes_[node.name];
  listed.list = list;
  listed.node->SetObject(std::make_shared<NodeObject>(std::move(node)));
}

void Cluster::RemoveNode(const std::string& name) { NodeNamed(name)->SetObject(nullptr); }

void Cluster::RemoveNodesBefore(uint64_t list) {
  const MutexLock lock(mutex_);
  for (const auto& [name, listed] : nodes_) {
    if (listed.list < list) listed.node->SetObject(nullptr);
  }
}

std::shared_ptr<Node> Cluster::NodeNamed(const std::string& name) {
  const MutexLock lock(mutex_);
  return nodes_[name].node;
}

void Cluster::Tidy() {
  const MutexLock lock(mutex_);
  traits_.Tidy();
  absl::erase_if(nodes_, [](const auto& entry) {
    return entry.second.node.use_count() == 1 && !entry.second.node->object();
  });
}

std::shared_ptr<Node> Cluster::FindNode(absl::string_view name) const {
  const MutexLock lock(mutex_);
  const auto found = nodes_.find(name);
  return found == nodes_.end() ? nullptr : found->second.node;
}

std::shared_ptr<const NodeObject> Cluster::FindNodeObject(absl::string_view name) const {
  const std::shared_ptr<Node> node = FindNode(name);
  return node ? node->object() : nullptr;
}

std::vector<std::shared_ptr<Node>> Cluster::Nodes(absl::string_view name) const {
  const MutexLock lock(mutex_);
  std::vector<std::shared_ptr<Node>> nodes;
  auto [entry, end] =
      name.empty() ? std::pair(nodes_.begin(), nodes_.end()) : nodes_.equal_range(name);
  for (; entry != end; ++entry) nodes.push_back(entry->second.node);
  return nodes;
}

std::vector<std::shared_ptr<const PodRecord>> Cluster::Pods(absl::string_view namespace_name,
                                                            absl::string_view name,
                                                            const LabelSelector& selector) const {
  std::vector<std::shared_ptr<const PodRecord>> selected;
  {
    const MutexLock lock(mutex_);
    const auto found = pods_.find(namespace_name);
    if (found == pods_.end()) return selected;
    const PodsByName& pods = found->second;
    auto [entry, end] = name.empty() ? std::pair(pods.begin(), pods.end()) : pods.equal_range(name);
    for (; entry != end; ++entry) selected.push_back(entry->second);
  }
  // A selector may be long, so nobody is kept waiting while it is applied.
  std::erase_if(selected,
                [&](const auto& pod) { return !selector.Matches(pod->traits->labels.pairs); });
  return selected;
}

std::vector<std::string> Cluster::Namespaces() const {
  const MutexLock lock(mutex_);
  std::vector<std::string> names;
  for (const auto& [name, pods] : pods_) names.push_back(name);
  return names;
}

size_t Cluster::CountPods() const {
  const MutexLock lock(mutex_);
  size_t count = 0;
  for (const auto& [name, pods] : pods_) count += pods.size();
  return count;
}

}  // namespace cristat::cluster
