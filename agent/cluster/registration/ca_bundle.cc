#include "agent/cluster/registration/ca_bundle.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/net/tls.h"

namespace cristat::cluster {

std::string CaBundle::Join(const std::set<std::string>& cas) {
  return absl::StrJoin(cas, "\n") + "\n";
}

std::optional<std::string> CaBundle::Update(absl::string_view bundle,
                                            const std::set<std::string>& cas, MonoTime now) {
  if (bundle != seen_) {
    seen_ = std::string{bundle};
    changed_at_ = now;
  }
  std::set<std::string> missing = cas;
  std::erase_if(missing, [&](const std::string& ca) { return absl::StrContains(bundle, ca); });
  if (!missing.empty()) {
    // One damaged certificate would make agents refuse the whole bundle.
    if (!net::TrustStore(bundle).ok()) return Join(cas);
    return absl::StrCat(absl::StripAsciiWhitespace(bundle), "\n", Join(missing));
  }
  std::string own = Join(cas);
  if (bundle.size() > own.size() && now - changed_at_ > kRemovalDelay) return own;
  return std::nullopt;
}

}  // namespace cristat::cluster
