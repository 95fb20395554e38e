#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

namespace cristat::kube {

// An authenticated caller: Kubernetes' UserInfo.
struct User {
  std::string name;
  std::string uid;
  std::vector<std::string> groups;
  std::map<std::string, std::vector<std::string>> extra;

  bool IsIn(const std::string& group) const { return std::ranges::count(groups, group) > 0; }
};

}  // namespace cristat::kube
