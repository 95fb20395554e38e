#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/cluster/join/admission.h"

namespace cristat::cluster {

// Adds up the profiles of each container as they come, so that its memory goes by the number of
// workloads and not by that of the nodes. It leaves out those of a namespace that has been deleted,
// whoever asks, since advice is for the workloads that are there now. The join's thread uses it.
class ProfileJoin {
 public:
  // The directory and the budget must outlive the object. The budget tells of a failure.
  ProfileJoin(const Directory& directory, bool is_confined, JoinBudget& budget)
      : directory_(directory), is_confined_(is_confined), budget_(budget) {}

  void Add(HeldProfile profile);

  // The key's namespace_uid does not count.
  bool Has(ProfileKey key) const;

  void ForEach(absl::FunctionRef<void(const ProfileKey&, const Profile&)> visit);

 private:
  bool IsOfPresentNamespace(const HeldProfile& profile);

  const Directory& directory_;
  const bool is_confined_;
  JoinBudget& budget_;
  std::map<std::string, std::optional<NamespaceIdentity>> namespaces_;
  std::map<ProfileKey, std::vector<std::string>> parts_;  // Serialized.
};

}  // namespace cristat::cluster
