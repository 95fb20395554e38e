#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "agent/base/count.h"

// Parses and formats amounts of CPU and memory. Each result is one word of ASCII.
namespace cristat {

// Rounds to at most five characters, such as "1.5Gi".
std::string BytesText(double bytes);

// Parses a Kubernetes quantity, such as "512Mi", "1.5Gi", "200M" or "250m". The result is
// multiplied by `parts` (1000 for millicores) and rounded up.
Count ParseQuantity(absl::string_view text, uint64_t parts = 1);

// Exact quantities in Kubernetes' canonical form, such as "250m" and "73000Ki".
std::string BillionthsQuantity(uint64_t billionths);
std::string BytesQuantity(uint64_t bytes);

// Returns a quantity such as "12500m" or "-3", to the nearest millionth if the value is below a
// million and otherwise to the nearest whole.
std::string DecimalQuantity(double value);

// Exact quantities as people write them in a manifest, such as "2000m", "512Mi" and "500M".
std::string CpuQuantity(double cores);
std::string MemoryQuantity(double bytes);

// Rounds to a text such as "250m" or "12.5".
std::string CoresText(double cores);

// Rounds to a text such as "0.25", "120" or "1.5k".
std::string NumberText(double value);

// Returns "25%" for 0.25, and "120x" for 120.
std::string PercentText(double ratio);

}  // namespace cristat
