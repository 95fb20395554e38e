#pragma once

#include <map>
#include <string>
#include <vector>

namespace cristat::kube {

// Describes a caller as Kubernetes does.
struct User {
  std::string name;
  std::string uid;
  std::vector<std::string> groups;
  std::map<std::string, std::vector<std::string>> extra;
};

}  // namespace cristat::kube
