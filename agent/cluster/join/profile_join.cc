#include "agent/cluster/join/profile_join.h"

#include "agent/history/wire/profile_messages.h"

namespace cristat::cluster {
namespace {

// Adding up each part at once would decode and encode the sum again and again.
constexpr size_t kMaxParts = 8;

constexpr size_t kBytesOfKey = 400;

Profile Sum(const std::vector<std::string>& parts) {
  Profile sum;
  for (const std::string& part : parts) {
    query::v1::Profile message;
    if (message.ParseFromString(part)) sum.Add(query::Decode(message).second);
  }
  return sum;
}

}  // namespace

bool ProfileJoin::IsOfPresentNamespace(const HeldProfile& profile) {
  const ProfileKey& key = profile.key;
  const auto [known, is_new] = namespaces_.try_emplace(key.namespace_name);
  std::optional<NamespaceIdentity>& identity = known->second;
  if (is_new) {
    const auto found = directory_.FindNamespace(key.namespace_name);
    if (budget_.Fail(found.status()) && budget_.Hold(kBytesOfKey)) identity = *found;
  }
  // A profile begins with its first summary, which may begin before the pod's namespace did. Only
  // a user who may see the earlier namespace too gets the benefit of that doubt.
  const WallTime began_at = is_confined_ ? profile.began_at
                                         : std::clamp(profile.newest_created_at, profile.began_at,
                                                      profile.began_at + kSummaryStep);
  return identity && identity->Owns(key.namespace_uid, began_at);
}

void ProfileJoin::Add(HeldProfile profile) {
  if (!IsOfPresentNamespace(profile)) return;
  profile.key.namespace_uid.clear();
  std::vector<std::string>& parts = parts_[profile.key];
  if (!budget_.Hold(profile.message.size() + (parts.empty() ? kBytesOfKey : 0))) return;
  parts.push_back(std::move(profile.message));
  if (parts.size() < kMaxParts) return;
  std::string sum = HeldProfile::Of(profile.key, Sum(parts)).message;
  for (const std::string& part : parts) budget_.Release(part.size());
  parts.clear();
  if (budget_.Hold(sum.size())) parts.push_back(std::move(sum));
}

bool ProfileJoin::Has(ProfileKey key) const {
  key.namespace_uid.clear();
  return parts_.contains(key);
}

void ProfileJoin::ForEach(absl::FunctionRef<void(const ProfileKey&, const Profile&)> visit) {
  for (const auto& [key, parts] : parts_) {
    if (!budget_.MayGoOn()) return;
    visit(key, Sum(parts));
  }
}

}  // namespace cristat::cluster
