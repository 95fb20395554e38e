#pragma once

#include <string>

#include "agent/history/recording.h"
#include "agent/kube/json.h"

namespace cristat {

// Words the JSON of a diagnosis for people, in their time zone. `subject` is what was asked about,
// and each command gets `source_flags`, so that it asks the same cluster or recording.
std::string DiagnosisText(const kube::Json& diagnosis, const std::string& subject,
                          const Extent& extent, const std::string& source_flags);

}  // namespace cristat
