#include "agent/commands/common_flags.h"

#include <algorithm>

#include "agent/base/blame_flag.h"
#include "agent/base/time/times.h"
#include "agent/net/errors.h"

namespace cristat {

absl::StatusOr<Duration> ParseDurationFlag(const char* flag, const std::string& value) {
  absl::StatusOr<Duration> length = ParseDuration(value);
  return length.ok() ? length : BlameFlag(flag, value, length.status());
}

std::vector<std::string> SortNames(std::span<const table::Column> columns) {
  std::vector<std::string> names = {"name"};
  for (const table::Column& column : columns) names.emplace_back(column.name);
  return names;
}

absl::StatusOr<PodFilter> ParsePodFilter(const ViewFlags& flags) {
  const absl::StatusOr<LabelSelector> selector = LabelSelector::Parse(flags.selector);
  if (!selector.ok()) return BlameFlag("--selector", flags.selector, selector.status());
  PodFilter filter{
      .namespace_name = flags.namespace_name, .selector = *selector, .any_of = flags.any_of};
  if (flags.name.empty()) return filter;
  const absl::StatusOr<Workload> named = ParseObjectName(flags.name);
  if (!named.ok()) return net::Annotate(flags.name, named.status());
  if (named->kind == "Pod") filter.pod = named->name;
  if (named->kind != "Pod" && named->kind != "Node") filter.workload = *named;
  return filter;
}

absl::StatusOr<table::ViewOptions> ParseView(const ViewFlags& flags,
                                             std::span<const table::Column> columns) {
  const absl::StatusOr<PodFilter> pods = ParsePodFilter(flags);
  if (!pods.ok()) return pods.status();
  const auto fold =
      std::ranges::find(table::kFoldNames, flags.fold) - std::begin(table::kFoldNames);
  return table::ViewOptions{.fold = static_cast<table::Fold>(fold),
                            .sort = table::FindColumn(columns, flags.sort),
                            .reversed = flags.reverse,
                            .filter = flags.filter,
                            .pods = *pods};
}

}  // namespace cristat
