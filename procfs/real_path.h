#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace cristat::procfs {

// Resolves the symlinks in `path` as a process would whose root directory is `root`, and returns
// the path that this process would see. What does not exist is kept as it is named.
//
// The kernel would follow an absolute symlink out of `root`, and openat2, which can prevent that,
// needs Linux 5.6.
std::string RealPathUnder(const std::string& root, absl::string_view path);

}  // namespace cristat::procfs
