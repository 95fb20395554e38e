#pragma once

#include <string>

#include "agent/remote/kubectl.h"

namespace cristat {

// These are the flags that say where a command for people gets its figures, as given.
struct SourceFlags {
  std::string agent = "auto";
  std::string record_dir;

  bool is_plugin = false;  // The program was run as `kubectl cristat`.
  remote::KubectlFlags kubectl;
  bool all_namespaces = false;
  std::string node;
};

}  // namespace cristat
