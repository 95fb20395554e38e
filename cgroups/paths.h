#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace cristat::cgroups {

// The cgroup that a name from an OCI runtime stands for.
//   cgroupfs driver:  "/a/b"                   is  "/a/b"
//   systemd driver:   "a-b.slice"              is  "/a.slice/a-b.slice"
//                     "a-b.slice:prefix:name"  is  "/a.slice/a-b.slice/prefix-name.scope"
// Empty for a relative path, which depends on the cgroup of whoever used it.
std::string ExpandCgroupName(absl::string_view name);

// "/a/b" gives "/a", and "/a" gives "/".
absl::string_view ParentOf(absl::string_view path);

absl::string_view BaseName(absl::string_view path);

// The cgroup that crun makes inside a container's systemd scope.
inline constexpr const char* kCrunChild = "container";

// "/a.scope/container" gives "/a.scope", by which kubelet knows the container. Others stay.
absl::string_view WithoutCrunChild(absl::string_view path);

}  // namespace cristat::cgroups
