#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/commands/remote/kubectl_flags.h"
#include "agent/commands/table/arrange.h"

namespace cristat {

// The flags that say where a command gets its figures, as given.
struct SourceFlags {
  std::string agent = "auto";
  std::string record_dir;

  bool means_cluster = false;  // The default where no flag decides. True for `kubectl cristat`.
  remote::KubectlFlags kubectl;
  bool all_namespaces = false;
  std::string node;
};

// The flags that choose and order rows, as given.
struct ViewFlags {
  std::string sort = "cpu";
  bool reverse = false;
  std::string fold = "container";
  std::string filter;
  std::string namespace_name;
  std::string selector;
  std::string name;              // One pod, workload or node, as in "deploy/web".
  std::vector<Workload> any_of;  // In place of `name`, for several names or a kind alone.
  bool no_headers = false;
  bool ignore_not_found = false;
  bool watch = false;  // --watch or --follow.
};

// The flags that `top`, `history`, `events`, `why` and `recommend` all have.
struct CommonFlags {
  SourceFlags source;
  ViewFlags view;
  std::string output = "table";
  bool is_wide = false;  // A table is to have all its columns, whatever the screen's width.
};

absl::StatusOr<Duration> ParseDurationFlag(const char* flag, const std::string& value);

std::vector<std::string> SortNames(std::span<const table::Column> columns);

// A node's name is ignored here, since OpenCluster deals with it.
absl::StatusOr<PodFilter> ParsePodFilter(const ViewFlags& flags);

// `sort` and `fold` must be among SortNames and kFoldNames.
absl::StatusOr<table::ViewOptions> ParseView(const ViewFlags& flags,
                                             std::span<const table::Column> columns);

}  // namespace cristat
