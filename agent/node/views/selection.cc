#include "agent/node/views/selection.h"

#include <algorithm>

namespace cristat {
namespace {

bool HasLabels(const Identity& identity, const WantedLabels& wanted) {
  return std::ranges::all_of(wanted, [&](const v1::Pair& pair) {
    return std::ranges::any_of(identity.labels, [&](const auto& label) {
      return label.first == pair.key() && label.second == pair.value();
    });
  });
}

template <typename Item, typename IdOf>
void KeepById(std::vector<Item>& items, const std::string& prefix, IdOf id_of) {
  if (prefix.empty()) return;
  std::erase_if(items, [&](const Item& item) { return !id_of(item).starts_with(prefix); });
  if (items.size() > 1) std::erase_if(items, [&](const Item& i) { return id_of(i) != prefix; });
}

std::vector<const Pod*> PodsById(const Inventory& inventory, const std::string& id) {
  std::vector<const Pod*> pods;
  pods.reserve(inventory.pods.size());
  for (const Pod& pod : inventory.pods) pods.push_back(&pod);
  KeepById(pods, id, [](const Pod* pod) -> const std::string& { return pod->sandbox->id; });
  return pods;
}

}  // namespace

std::vector<SelectedContainer> SelectContainers(const Inventory& inventory, const std::string& id,
                                                const std::string& sandbox_id,
                                                const WantedLabels& labels) {
  std::vector<SelectedContainer> selected;
  for (const Pod& pod : inventory.pods) {
    for (const auto& container : pod.containers) selected.push_back({&pod, container.get()});
  }
  KeepById(selected, id,
           [](const SelectedContainer& s) -> const std::string& { return s.container->id; });
  if (!sandbox_id.empty()) {
    const std::vector<const Pod*> pods = PodsById(inventory, sandbox_id);
    std::erase_if(selected, [&](const auto& s) { return std::ranges::count(pods, s.pod) == 0; });
  }
  std::erase_if(selected, [&](const auto& s) { return !HasLabels(*s.container, labels); });
  return selected;
}

std::vector<const Pod*> SelectPods(const Inventory& inventory, const std::string& id,
                                   const WantedLabels& labels) {
  std::vector<const Pod*> pods = PodsById(inventory, id);
  std::erase_if(pods, [&](const Pod* pod) {
    return !pod->sandbox->pod.live || !HasLabels(*pod->sandbox, labels);
  });
  return pods;
}

}  // namespace cristat
