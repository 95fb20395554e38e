#pragma once

#include <optional>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/ascii.h"
#include "absl/strings/string_view.h"

namespace cristat {

// A sample in Prometheus's text format or in OpenMetrics, such as `up{job="web"} 1 1700000000000`.
// The views are into the line.
struct SampleLine {
  absl::string_view name;
  absl::string_view labels;     // What stands between the braces, unchecked. See ParseLabels.
  double value = 0;             // May be infinite or NaN.
  absl::string_view timestamp;  // A number, or empty.
};

inline bool IsMetricNameCharacter(char c) { return absl::ascii_isalnum(c) || c == '_' || c == ':'; }

// Returns the name of a metric that `text` begins with, which may be empty.
absl::string_view LeadingMetricName(absl::string_view text);

// `line` has no line break. An exemplar is passed over.
std::optional<SampleLine> ParseSampleLine(absl::string_view line);

// Names and values in the line's order. A value still has its escapes.
using LabelViews = absl::InlinedVector<std::pair<absl::string_view, absl::string_view>, 8>;
std::optional<LabelViews> ParseLabels(absl::string_view labels);

}  // namespace cristat
