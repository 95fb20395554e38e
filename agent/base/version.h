#pragma once

namespace cristat {

inline constexpr const char* kVersion = CRISTAT_VERSION;

}  // namespace cristat
