#pragma once

#include <string>

namespace cristat {

// Returns the path of a file of the project, such as "tests/stores/v1".
std::string InSourceDir(const std::string& path);

}  // namespace cristat
