#include "agent/top/items.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/base/text.h"
#include "agent/views/overview.h"

namespace cristat::top {
namespace {

Item ItemOf(const v1::Overview::Entry& entry, std::string path) {
  return {std::move(path), ValidUtf8(entry.namespace_name()), ValidUtf8(entry.name()),
          ValidUtf8(entry.id()), entry.figures()};
}

std::vector<Item> MatchingPods(const v1::Overview& overview, const std::string& filter) {
  const auto matches = [wanted = absl::AsciiStrToLower(filter)](const Item& item) {
    return absl::StrContains(absl::AsciiStrToLower(item.path), wanted);
  };
  std::vector<Item> pods;
  for (const auto& entry : overview.node().children()) {
    Item pod =
        ItemOf(entry, overview.alone() ? entry.name()
                                       : absl::StrCat(entry.namespace_name(), "/", entry.name()));
    for (const auto& child : entry.children()) {
      Item container = ItemOf(child, absl::StrCat(pod.path, "/", child.name()));
      if (matches(container)) pod.children.push_back(std::move(container));
    }
    if (matches(pod) || !pod.children.empty()) pods.push_back(std::move(pod));
  }
  return pods;
}

std::vector<Item> Namespaces(const std::vector<Item>& pods) {
  std::map<std::string, std::vector<const v1::Figures*>> members;
  for (const Item& pod : pods) members[pod.namespace_name].push_back(&pod.figures);
  std::vector<Item> namespaces;
  namespaces.reserve(members.size());
  for (const auto& [name, parts] : members) {
    namespaces.push_back({.path = name, .name = name, .figures = Total(parts)});
  }
  return namespaces;
}

// The largest first, and what is unknown last.
void Sort(std::vector<Item>& items, const Choice& choice) {
  std::ranges::sort(items, [&](const Item& a, const Item& b) {
    if (choice.sort == nullptr) return choice.reversed ? b.path < a.path : a.path < b.path;
    const Value first = choice.sort->value(a.figures);
    const Value second = choice.sort->value(b.figures);
    if (first == second) return a.path < b.path;
    return choice.reversed && first && second ? first < second : first > second;
  });
  for (Item& item : items) Sort(item.children, choice);
}

}  // namespace

Item Arrange(const v1::Overview& overview, const Choice& choice) {
  Item node = ItemOf(overview.node(), "");
  node.children = MatchingPods(overview, choice.filter);
  if (choice.fold == Fold::kNamespace && !overview.alone()) {
    node.children = Namespaces(node.children);
  } else if (choice.fold != Fold::kContainer) {
    for (Item& pod : node.children) pod.children.clear();
  }
  Sort(node.children, choice);
  return node;
}

}  // namespace cristat::top
