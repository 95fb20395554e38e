#include "agent/cli/view_flags.h"

#include <algorithm>

#include "agent/cli/node.h"

namespace cristat {

std::vector<std::string> SortNames(std::span<const top::Column> columns) {
  std::vector<std::string> names = {"name"};
  for (const top::Column& column : columns) names.emplace_back(column.name);
  return names;
}

std::vector<std::string> FoldNames() {
  return {std::begin(top::kFoldNames), std::end(top::kFoldNames)};
}

absl::StatusOr<top::ViewOptions> ParseView(const ViewFlags& flags,
                                           std::span<const top::Column> columns) {
  const absl::StatusOr<LabelSelector> selector = LabelSelector::Parse(flags.selector);
  if (!selector.ok()) return BlameFlag("--selector", flags.selector, selector.status());
  const auto fold = std::ranges::find(top::kFoldNames, flags.fold) - std::begin(top::kFoldNames);
  return top::ViewOptions{.fold = static_cast<top::Fold>(fold),
                          .sort = top::FindColumn(columns, flags.sort),
                          .reversed = flags.reverse,
                          .filter = flags.filter,
                          .namespace_name = flags.namespace_name,
                          .selector = *selector};
}

}  // namespace cristat
