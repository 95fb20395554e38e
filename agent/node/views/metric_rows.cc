#include "absl/strings/str_cat.h"
#include "agent/base/text.h"
#include "agent/node/views/metric.h"

namespace cristat {
namespace {

bool IsKeyedByCgroup(Endpoint endpoint) { return (endpoint & (kCadvisor | kCri)) != 0; }

// A container that has no cgroup to read is named as if it had one.
std::string CgroupLabel(const MetricRow& row, const Identity* identity) {
  const std::string& cgroup = row.target->cgroup;
  if (identity == nullptr) return ValidUtf8(cgroup);
  if (!cgroup.empty()) return ValidUtf8(WithoutCrunChild(cgroup));
  return ValidUtf8(absl::StrCat(row.sandbox->pod.cgroup, "/", identity->id));
}

Labels CadvisorLabels(const MetricRow& row) {
  const Identity* identity = row.container;
  std::string image = row.container != nullptr ? row.container->image : "";
  if (row.kind == kPauseRow) {
    identity = row.sandbox;
    image = row.sandbox->image;
  }
  std::string container = row.container != nullptr ? row.container->name : "";
  std::string name = identity != nullptr ? identity->id : "";
  if (identity != nullptr && IsCrioCgroup(row.target->cgroup)) {
    if (row.kind == kPauseRow) {
      container = "POD";
      image.clear();
    }
    name = absl::StrCat("k8s_", container, "_", row.sandbox->name, "_", row.sandbox->namespace_name,
                        "_", row.sandbox->uid, "_", identity->attempt);
  }
  const std::array<std::string, kCadvisorLabels.size()> values = {
      container,
      CgroupLabel(row, identity),
      image,
      name,
      row.sandbox != nullptr ? row.sandbox->namespace_name : "",
      row.sandbox != nullptr ? row.sandbox->name : ""};
  Labels labels;
  for (size_t i = 0; i < values.size(); ++i) labels.emplace_back(kCadvisorLabels[i], values[i]);
  return labels;
}

}  // namespace

std::vector<MetricRow> RowsOf(const Frame& frame, Endpoint endpoint) {
  const Inventory& inventory = *frame.inventory;
  const bool by_cgroup = IsKeyedByCgroup(endpoint);
  std::vector<MetricRow> rows;
  rows.reserve(inventory.pods.size() * 4 + inventory.groups.size() + 1);
  const auto add = [&](RowKind kind, const Target& target, WallTime created_at,
                       const Sandbox* sandbox = nullptr, const Container* container = nullptr) {
    if (kind != kEndedRow && (!target.live || frame.HasVanished(target))) return;
    rows.push_back({&frame, endpoint, kind, &target, sandbox, container, created_at});
  };
  const auto add_container = [&](RowKind kind, const Sandbox& sandbox, const Container& container) {
    add(kind, container.target, container.created_at, &sandbox, &container);
  };

  rows.push_back({&frame, endpoint, kMachineRow});
  for (const Group& group : inventory.groups) {
    const bool is_node = group.target.role == Role::kNode;
    if (is_node || by_cgroup) add(is_node ? kNodeRow : kSystemRow, group.target, group.created_at);
  }
  for (const Pod& pod : inventory.pods) {
    const Sandbox& sandbox = *pod.sandbox;
    const size_t first_row = rows.size();
    if (pod.shown && (!by_cgroup || !sandbox.pod.cgroup.empty())) {
      const bool has_own_date = by_cgroup && sandbox.cgroup_created_at != kEpoch;
      add(kPodRow, sandbox.pod, has_own_date ? sandbox.cgroup_created_at : sandbox.created_at,
          &sandbox);
    }
    if (by_cgroup) {
      add(kPauseRow, sandbox.pause, sandbox.created_at, &sandbox);
      for (const auto& container : pod.containers) {
        // Until the runtime has named its image and cgroup, its labels would not be the final ones.
        if (container->described) add_container(kContainerRow, sandbox, *container);
      }
    } else if (pod.shown) {
      for (const Container* container : pod.running) {
        add_container(kContainerRow, sandbox, *container);
      }
    }
    for (size_t i = first_row; i < rows.size(); ++i) rows[i].pod = &pod;
  }
  if (endpoint == kOwn) {
    for (const EndedContainer& ended : inventory.ended) {
      add_container(kEndedRow, *ended.sandbox, *ended.container);
    }
  }
  return rows;
}

Labels LabelsOf(const MetricRow& row) {
  if (row.kind == kMachineRow) return {};
  if (IsKeyedByCgroup(row.endpoint)) return CadvisorLabels(row);
  Labels labels;
  if (row.container != nullptr) labels.emplace_back("container", row.container->name);
  if (row.kind == kEndedRow) labels.emplace_back("id", row.container->id);
  if (row.sandbox != nullptr) {
    labels.emplace_back("namespace", row.sandbox->namespace_name);
    labels.emplace_back("pod", row.sandbox->name);
  }
  return labels;
}

}  // namespace cristat
