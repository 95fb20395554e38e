#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "agent/model/inventory.h"
#include "agent/node/collectors/host.h"

namespace cristat {

// Finds the cgroups that something other than the runtime has made inside pods and containers.
// Kubelet has series for those too.
class Subgroups {
 public:
  explicit Subgroups(const Host& host) : host_(host) {}

  // `parents` are further cgroups to look inside. Searches at most every few seconds, and returns
  // the last result in between.
  std::vector<std::string> Find(const Inventory& inventory, std::vector<std::string> parents);

 private:
  bool IsSearchDue(const Inventory& inventory);

  const Host& host_;
  std::optional<MonoTime> searched_at_;
  Duration pause_{};
  std::string node_counts_;  // The counts of pods and cgroups before the last search.
  std::set<std::string> found_;
};

}  // namespace cristat
