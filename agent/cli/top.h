#pragma once

#include <string>

#include "absl/status/status.h"
#include "agent/cli/node.h"

namespace cristat {

// These are the flags of `cristat top`, as given.
struct TopOptions {
  std::string agent = "auto";
  bool once = false;
  std::string output = "table";
  std::string sort = "cpu";
  bool reverse = false;
  std::string fold = "container";
  std::string filter;
};

std::vector<std::string> SortNames();
std::vector<std::string> FoldNames();

// `sort` and `fold` must be among those.
absl::Status Top(const TopOptions& options, const NodeOptions& node_options);

}  // namespace cristat
