#include "tests/unit/source_dir.h"

namespace cristat {

std::string InSourceDir(const std::string& path) { return CRISTAT_SOURCE_DIR "/" + path; }

}  // namespace cristat
