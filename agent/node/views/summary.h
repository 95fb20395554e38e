#pragma once

#include <string>

#include "agent/model/frame.h"

namespace cristat {

enum class SummaryDetail { kFull, kCpuAndMemory };

// Encodes kubelet's /stats/summary.
void EncodeSummary(const Frame& frame, SummaryDetail detail, std::string& reply);

}  // namespace cristat
