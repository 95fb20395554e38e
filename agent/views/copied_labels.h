#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace cristat {

// A pod label that is copied onto series.
struct CopiedLabel {
  std::string key;   // "app.kubernetes.io/name"
  std::string name;  // "label_app_kubernetes_io_name"
};

// From comma-separated lists of keys. Fails if two would get the same name.
absl::StatusOr<std::vector<CopiedLabel>> ParseCopiedLabels(const std::vector<std::string>& lists);

}  // namespace cristat
