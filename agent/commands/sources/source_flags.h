#pragma once

#include <string>

#include "agent/commands/remote/kubectl_flags.h"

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

}  // namespace cristat
