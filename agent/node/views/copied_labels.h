#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace cristat {

// A pod label that --pod-labels copies onto series.
struct CopiedLabel {
  std::string key;   // Such as "app.kubernetes.io/name".
  std::string name;  // Such as "label_app_kubernetes_io_name".
};

// Parses comma-separated lists of keys, and fails if two would get the same name.
absl::StatusOr<std::vector<CopiedLabel>> ParseCopiedLabels(const std::vector<std::string>& lists);

}  // namespace cristat
