#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "agent/model/finding.h"

namespace cristat::check {

// Prints the findings: as text while they come, or as one JSON document at the end.
class Report {
 public:
  explicit Report(bool as_json) : as_json_(as_json) {}

  void Add(absl::string_view subject, const Finding& finding);

  // Returns whether `what`, such as "This node", is ready. `mode` says how kubelet reaches the
  // runtime.
  bool Finish(absl::string_view what, absl::string_view mode = "") const;

 private:
  const bool as_json_;
  std::vector<std::pair<std::string, Finding>> findings_;
};

}  // namespace cristat::check
