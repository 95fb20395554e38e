#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "agent/base/prometheus_reader.h"

namespace cristat {

// What a page says of one metric that its pod has named.
struct AppFamily {
  enum Type : uint8_t { kUntyped, kGauge, kCounter, kDistribution };

  Type type = kUntyped;        // Stays so only if the page has neither a sample nor a TYPE.
  std::vector<double> values;  // One for each series.
  std::string labels;          // A line for each, with its SampleLine::labels.
  bool is_too_large = false;   // It has lost its series, as it took most of the pod's limit.
};

// Picks the named metrics out of a page in Prometheus's text format or in OpenMetrics, which comes
// a piece at a time. Errors never quote the page, since those who see them may not read that.
class AppPageParser {
 public:
  explicit AppPageParser(const std::vector<std::string>& names);

  absl::Status Add(absl::string_view piece);

  // Returns a family for each name. `is_whole` says that the page cannot have been cut off.
  absl::StatusOr<std::vector<AppFamily>> Finish(bool is_whole);

  bool has_end_marker() const { return has_end_marker_; }

 private:
  // Clients add "_total" to the name that a program has given its counter, so that may be meant.
  struct Wanted {
    std::string name;
    AppFamily exact;
    AppFamily with_total;
  };

  absl::Status AddLine(absl::string_view line);
  void AddComment(absl::string_view line);
  void Keep(const SampleLine& sample, AppFamily& family);
  void DropLargestFamily();
  AppFamily* FamilyOf(absl::string_view line);

  std::vector<Wanted> wanted_;
  std::string unfinished_;  // The last piece ended within this line.
  size_t lines_ = 0;
  size_t series_ = 0;
  size_t label_bytes_ = 0;
  bool has_sample_ = false;
  bool has_end_marker_ = false;  // The "# EOF" of OpenMetrics.
};

}  // namespace cristat
