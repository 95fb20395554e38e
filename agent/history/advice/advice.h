#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/history/advice/cluster_objects.h"
#include "agent/history/advice/policy.h"
#include "agent/model/label_selector.h"

namespace cristat::recommend {

// This is all that is said about one container's CPU or memory.
struct ResourceAdvice {
  Amounts today;
  bool is_request_known = true;

  // These are of single seconds, without the start-up if that is told apart.
  Value median;
  Value p95;
  Value p99;
  Value peak;
  Value start_up_peak;

  std::optional<Amounts> advised;  // It is absent if the history is too short.
  std::string reason;
  Value freed;  // It is of the requests of all pods, and negative if they grow.

  // A change has one of these two.
  Amounts patch;         // The amounts to write into the template.
  std::string obstacle;  // Why the advised amounts cannot be applied as things are.

  bool Changes() const { return advised && *advised != today; }
};

struct ContainerAdvice {
  ProfileKey key;
  uint64_t pods = 0;
  Duration history{};
  Value throttled_ratio;
  Value start_up_throttled_ratio;
  uint64_t oom_kills = 0;
  ResourceAdvice cpu;
  ResourceAdvice memory;

  std::optional<objects::Container> in_template;
  size_t position = 0;  // Among the template's containers.
  std::string workload_uid;
  std::string managed_by;  // The changes belong into this tool's source.

  ResourceAdvice& Of(objects::Resource resource) {
    return resource == objects::Resource::kCpu ? cpu : memory;
  }
  const ResourceAdvice& Of(objects::Resource resource) const {
    return resource == objects::Resource::kCpu ? cpu : memory;
  }
  bool HasPatch() const { return cpu.patch != Amounts() || memory.patch != Amounts(); }
};

// Returns "" for a change that the script makes, and where nothing is to change.
std::string WhyNoPatch(const ContainerAdvice& container, const ResourceAdvice& advice);

// This is of the containers that have advice. A sum is absent if any of its parts is.
struct NamespaceTotal {
  size_t containers = 0;
  size_t advised_containers = 0;
  Value freed_cores = 0;
  Value freed_bytes = 0;
};

struct Report {
  TimeRange range;
  Duration min_history{};
  MissingNodes missing_nodes;
  bool may_be_more = false;  // A missing node may answer the next time.

  // These say which of a workload's pods were asked about.
  bool names_pod_or_node = false;
  LabelSelector selector;

  std::vector<ContainerAdvice> containers;  // They are in the order of their keys.
  std::map<std::string, NamespaceTotal> namespaces;
};

// Adds the containers and the namespaces. It leaves out what will never run again. `cluster` is
// null on a node and for a copied recording.
void Advise(const Profiles& profiles, const objects::Cluster* cluster, Report& report);

}  // namespace cristat::recommend
