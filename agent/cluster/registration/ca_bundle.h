#pragma once

#include <optional>
#include <set>
#include <string>

#include "absl/strings/string_view.h"
#include "agent/base/clock.h"

namespace cristat::cluster {

// Decides the text of one list of trusted CAs. Replicas with different certificates share the list
// during a rotation, so each adds its own CAs at once, and removes others only much later.
class CaBundle {
 public:
  static constexpr Duration kRemovalDelay = 1h;

  // Each CA is PEM text without space around it. Returns nothing if `bundle` can stay as it is.
  std::optional<std::string> Update(absl::string_view bundle, const std::set<std::string>& cas,
                                    MonoTime now);

  static std::string Join(const std::set<std::string>& cas);

 private:
  std::string seen_;
  MonoTime changed_at_;
};

}  // namespace cristat::cluster
