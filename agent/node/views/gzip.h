#pragma once

#include <string>

namespace cristat {

// Replaces `compressed` with `plain` in gzip's format.
void Gzip(const std::string& plain, std::string& compressed);

}  // namespace cristat
