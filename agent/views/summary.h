#pragma once

#include <string>

#include "agent/model/frame.h"

namespace cristat {

enum class SummaryDetail { kFull, kCpuAndMemory };

// Kubelet's /stats/summary. `node_name` must be valid UTF-8.
void EncodeSummary(const Frame& frame, const std::string& node_name, SummaryDetail detail,
                   std::string& reply);

}  // namespace cristat
