#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "agent/base/clock.h"

namespace cristat {

// Tells a namespace from the earlier ones of the same name. The default owns everything.
struct NamespaceIdentity {
  std::string uid;
  WallTime created_at;

  // What was recorded without a namespace's UID goes by `began_at`: when its pod was created, or
  // else the earliest time that it tells of.
  bool Owns(absl::string_view namespace_uid, WallTime began_at) const {
    return uid.empty() || namespace_uid.empty() ? began_at >= created_at : namespace_uid == uid;
  }
};

}  // namespace cristat
