#include "procfs/real_path.h"

#include <unistd.h>

#include <climits>

#include "absl/strings/str_cat.h"
#include "procfs/parse.h"

namespace cristat::procfs {

std::string RealPathUnder(const std::string& root, absl::string_view path) {
  constexpr int kMaxSymlinks = 40;  // The kernel's own limit.
  std::string resolved = root;
  std::string expanded;
  for (int symlinks = 0; !path.empty();) {
    const absl::string_view name = TakeUntil(path, '/');
    if (name.empty() || name == ".") continue;
    if (name == "..") {
      if (resolved.size() > root.size()) resolved.resize(resolved.rfind('/'));
      continue;
    }
    const size_t parent_size = resolved.size();
    absl::StrAppend(&resolved, "/", name);
    char target[PATH_MAX];
    const ssize_t size = readlink(resolved.c_str(), target, sizeof target);
    if (size <= 0 || ++symlinks > kMaxSymlinks) continue;
    resolved.resize(target[0] == '/' ? root.size() : parent_size);
    expanded = absl::StrCat(absl::string_view(target, size), "/", path);
    path = expanded;
  }
  return resolved.size() > root.size() ? resolved.substr(root.size()) : "/";
}

}  // namespace cristat::procfs
