#pragma once

#include <string>

#include "agent/history/recording.h"
#include "agent/kube/json.h"

namespace cristat {

// Words the JSON of a diagnosis for people, in their time zone. `subject` is what was asked about.
std::string DiagnosisText(const kube::Json& diagnosis, const std::string& subject,
                          const Extent& extent);

}  // namespace cristat
