#include "agent/top/arrange.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/base/text.h"

namespace cristat::top {
namespace {

// The frame may come from another process, so its names are not trusted to be UTF-8.
Item ItemOf(const Subject& subject, std::string path) {
  return {std::move(path), ValidUtf8(subject.namespace_name()), ValidUtf8(subject.name()),
          ValidUtf8(subject.id()), subject};
}

std::vector<Item> MatchingPods(const Subject& node, const std::string& filter) {
  const auto matches = [wanted = absl::AsciiStrToLower(filter)](const Item& item) {
    return absl::StrContains(absl::AsciiStrToLower(item.path), wanted);
  };
  std::vector<Item> pods;
  for (const Subject& subject : node.Children()) {
    Item pod = ItemOf(subject, node.frame().is_standalone
                                   ? subject.name()
                                   : absl::StrCat(subject.namespace_name(), "/", subject.name()));
    for (const Subject& child : subject.Children()) {
      Item container = ItemOf(child, absl::StrCat(pod.path, "/", child.name()));
      if (matches(container)) pod.children.push_back(std::move(container));
    }
    if (matches(pod) || !pod.children.empty()) pods.push_back(std::move(pod));
  }
  return pods;
}

std::vector<Item> Namespaces(const std::vector<Item>& pods) {
  std::map<std::string, std::vector<Subject>> members;
  for (const Item& pod : pods) members[pod.namespace_name].push_back(*pod.subject);
  std::vector<Item> namespaces;
  namespaces.reserve(members.size());
  for (auto& [name, subjects] : members) {
    namespaces.push_back({.path = name, .name = name, .pods = std::move(subjects)});
  }
  return namespaces;
}

// The largest value comes first, and an unknown one last.
void Sort(std::vector<Item>& items, const ViewOptions& view) {
  std::ranges::sort(items, [&](const Item& a, const Item& b) {
    if (view.sort == nullptr) return view.reversed ? b.path < a.path : a.path < b.path;
    const Value first = view.sort->value(a);
    const Value second = view.sort->value(b);
    if (first == second) return a.path < b.path;
    return view.reversed && first && second ? first < second : first > second;
  });
  for (Item& item : items) Sort(item.children, view);
}

}  // namespace

Item Arrange(const Frame& frame, const ViewOptions& view) {
  Item node = ItemOf(Subject(frame), "");
  node.children = MatchingPods(*node.subject, view.filter);
  if (view.fold == Fold::kNamespace && !frame.is_standalone) {
    node.children = Namespaces(node.children);
  } else if (view.fold != Fold::kContainer) {
    for (Item& pod : node.children) pod.children.clear();
  }
  Sort(node.children, view);
  return node;
}

}  // namespace cristat::top
