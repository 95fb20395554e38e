#pragma once

#include <string>

#include "agent/commands/remote/kubectl_flags.h"

namespace cristat {

// These are the flags that say where a command for people gets its figures, as given.
struct SourceFlags {
  std::string agent = "auto";
  std::string record_dir;

  bool means_cluster = false;  // Unless a flag says otherwise. It is so for `kubectl cristat`.
  remote::KubectlFlags kubectl;
  bool all_namespaces = false;
  std::string node;
};

}  // namespace cristat
