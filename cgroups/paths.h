#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace cristat::cgroups {

// Returns the cgroup path for a name in an OCI runtime spec.
//   cgroupfs driver:  "/a/b"                   is  "/a/b"
//   systemd driver:   "a-b.slice"              is  "/a.slice/a-b.slice"
//                     "a-b.slice:prefix:name"  is  "/a.slice/a-b.slice/prefix-name.scope"
// Empty for a relative path, which depends on the cgroup of whoever used it.
std::string ExpandCgroupName(absl::string_view name);

// "/a/b" gives "/a", and "/a" gives "/".
absl::string_view ParentOf(absl::string_view path);

absl::string_view BaseName(absl::string_view path);

// Returns the run of 64 hexadecimal digits in a name such as "crio-<id>.scope", or nothing.
absl::string_view ContainerIdIn(absl::string_view name);

}  // namespace cristat::cgroups
