#include "agent/commands/table/arrange.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/history/group_totals.h"

namespace cristat::table {
namespace {

using Kind = Entity::Kind;

constexpr Figure kAddedUp[] = {Figure::kCpu, Figure::kWorkingSet};

bool Contains(const std::string& path, const std::string& filter) {
  return filter.empty() ||
         absl::StrContains(absl::AsciiStrToLower(path), absl::AsciiStrToLower(filter));
}

// A pod is kept for the sake of a container that matches the filter.
std::vector<Row> MatchingRows(const Moment& moment, const ViewOptions& view) {
  absl::flat_hash_set<absl::string_view> wanted_pods;
  for (const Row& row : moment.rows) {
    if (view.pods.Selects(*row.entity)) wanted_pods.insert(row.entity->key);
  }
  absl::flat_hash_set<absl::string_view> kept = {""};
  for (const Row& row : moment.rows) {
    const Entity& entity = *row.entity;
    const absl::string_view pod = entity.PodKey();
    if (entity.kind == Kind::kNode && Contains(entity.node, view.filter)) kept.insert(entity.key);
    if (wanted_pods.contains(pod) &&
        (Contains(PathOf(entity, moment.is_standalone), view.filter) ||
         (moment.is_standalone && Contains(entity.pod, view.filter)))) {
      kept.insert({pod, entity.key});
    }
  }
  std::vector<Row> rows;
  std::ranges::copy_if(moment.rows, std::back_inserter(rows),
                       [&](const Row& row) { return kept.contains(row.entity->key); });
  return rows;
}

void Sort(std::vector<Item>& items, const ViewOptions& view) {
  std::ranges::sort(items, [&](const Item& a, const Item& b) {
    return IsListedBefore(view, {view.SortedValue(a.row), a.path},
                          {view.SortedValue(b.row), b.path});
  });
  for (Item& item : items) {
    Sort(item.children, view);
    Sort(item.volumes, view);
  }
}

double UseOfPods(const Moment& moment, Figure figure) {
  double sum = 0;
  for (const Row& row : moment.rows) {
    if (row.entity->kind == Kind::kPod) sum += row.figures[figure].value_or(0);
  }
  return sum;
}

}  // namespace

bool ViewOptions::Shows(const Event& event) const {
  if (event.pod.empty()) return pods.SelectsAll() && Contains(event.node, filter);
  return pods.Selects(event) && (Contains(event.Path(), filter) || Contains(event.pod, filter));
}

std::string PathOf(const Entity& entity, bool is_standalone) {
  if (entity.kind == Kind::kNode) return entity.node;
  if (entity.kind <= Kind::kNamespace) return entity.namespace_name;
  if (entity.kind == Kind::kWorkload) {
    if (is_standalone) return entity.name;
    const std::string kind = absl::AsciiStrToLower(entity.workload.kind);
    return absl::StrCat(entity.namespace_name, "/", kind.empty() ? "pod" : kind, "/", entity.name);
  }
  std::string path = !is_standalone ? absl::StrCat(entity.namespace_name, "/", entity.pod)
                     : entity.display_name.empty() ? entity.pod
                                                   : entity.display_name;
  if (entity.kind == Kind::kPod) return path;
  return absl::StrCat(path, entity.kind == Kind::kVolume ? "/volume:" : "/", entity.name);
}

// The largest value comes first, and an unknown one last.
bool IsListedBefore(const ViewOptions& view, std::pair<Value, absl::string_view> first,
                    std::pair<Value, absl::string_view> second) {
  const auto& [a, a_path] = first;
  const auto& [b, b_path] = second;
  if (view.sort == nullptr) return view.reversed ? b_path < a_path : a_path < b_path;
  if (a == b) return a_path < b_path;
  return view.reversed && a && b ? a < b : a > b;
}

Moment Select(const Moment& moment, const ViewOptions& view) {
  Moment selected{moment.time,          moment.end,
                  moment.seconds,       moment.is_summary,
                  moment.is_standalone, view.HidesAny() ? MatchingRows(moment, view) : moment.rows,
                  moment.is_cluster,    moment.missing_nodes,
                  moment.gaps};
  const Kind listed = view.ListedKind(moment);
  if (listed == Kind::kNamespace || listed == Kind::kWorkload) history::AddGroups(listed, selected);
  if (moment.is_cluster) {
    Moment counted{moment.time, moment.end, moment.seconds, moment.is_summary};
    counted.missing_nodes = moment.missing_nodes;
    counted.gaps = moment.gaps;
    if (!view.pods.SelectsAll()) counted.rows = view.pods.RowsOf(moment);
    selected.rows.push_back(history::ClusterTotal(listed == Kind::kNode ? listed : Kind::kPod,
                                                  view.pods.SelectsAll() ? moment : counted));
  }
  return selected;
}

Item Arrange(const Moment& selected, const ViewOptions& view) {
  const Kind listed = view.ListedKind(selected);
  const Kind first = selected.is_cluster ? Kind::kTotal : Kind::kNode;
  Item node{{MakeEntity({first})}};
  absl::flat_hash_map<absl::string_view, size_t> places;
  for (const Row& row : selected.rows) {
    if (row.entity->kind == first) node.row = row;
    if (row.entity->kind != listed) continue;
    places[row.entity->key] = node.children.size();
    node.children.push_back({row, PathOf(*row.entity, selected.is_standalone)});
  }
  for (const Row& row : selected.rows) {
    if (view.fold != Fold::kContainer || row.entity->kind < Kind::kContainer) continue;
    const auto place = places.find(row.entity->ParentKey());
    if (place == places.end()) continue;
    Item& pod = node.children[place->second];
    (row.entity->kind == Kind::kVolume ? pod.volumes : pod.children)
        .push_back({row, PathOf(*row.entity, selected.is_standalone)});
  }
  Sort(node.children, view);
  return node;
}

Figures HiddenUse(const Moment& moment, const Moment& selected) {
  Figures hidden;
  for (const Figure figure : kAddedUp) {
    hidden.Set(figure, std::max(UseOfPods(moment, figure) - UseOfPods(selected, figure), 0.0));
  }
  return hidden;
}

// The node and the pods are read at different instants, so the difference stops at zero.
Figures UseOutsidePods(const Moment& moment) {
  Figures outside;
  for (const Row& row : moment.rows) {
    for (const Figure figure : kAddedUp) {
      if (row.entity->kind != Kind::kNode || !row.figures[figure]) continue;
      outside.Set(figure, std::max(*row.figures[figure] - UseOfPods(moment, figure), 0.0));
    }
  }
  return outside;
}

}  // namespace cristat::table
