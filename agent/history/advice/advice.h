#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/history/advice/pod_resources.h"
#include "agent/history/advice/policy.h"
#include "agent/model/label_selector.h"

namespace cristat::advice {

// The use, the settings and the advice for one container's CPU (in cores) or memory (in bytes).
struct ResourceAdvice {
  Amounts today;
  bool is_request_known = true;

  // Over single seconds. Start-up is left out, unless it was most of the time.
  Value median;
  Value p95;
  Value p99;
  Value peak;
  Value start_up_peak;

  std::optional<Amounts> advised;  // Absent if the history is too short.
  std::string reason;
  Value freed;  // Requests saved over all pods. Negative if they grow.

  // Advice that changes something has either a patch or an obstacle.
  Amounts patch;         // The amounts to write into the template.
  std::string obstacle;  // Why the advised amounts cannot be applied as things are.

  bool Changes() const { return advised && *advised != today; }
};

// The advice for one container of a workload, over all of its pods.
struct ContainerAdvice {
  ProfileKey key;
  uint64_t pods = 0;
  Duration history{};  // For how long it was recorded.
  Value throttled_ratio;
  Value start_up_throttled_ratio;
  uint64_t oom_kills = 0;
  ResourceAdvice cpu;
  ResourceAdvice memory;

  std::optional<Container> in_template;
  size_t position = 0;  // Among the template's containers.
  std::string workload_uid;
  // Such as "Helm": the change belongs in that tool's source, not in a patch.
  std::string managed_by;
  bool is_partial = false;  // A gap touches its workload.

  ResourceAdvice& Of(Resource resource) { return resource == Resource::kCpu ? cpu : memory; }
  const ResourceAdvice& Of(Resource resource) const {
    return resource == Resource::kCpu ? cpu : memory;
  }
  bool HasPatch() const { return cpu.patch != Amounts() || memory.patch != Amounts(); }
};

// Returns why the script leaves a change out, or "" if it does not or nothing changes.
std::string WhyNoPatch(const ContainerAdvice& container, const ResourceAdvice& advice);

// Returns a text such as "100m->250m", or today's amount alone if that is to stay.
std::string ChangeText(const ResourceAdvice& item, Value Amounts::*amount, Resource resource);

// Returns how far back advice looks, unless the user says.
Duration DefaultRange(Duration min_history);

// What the advice frees in a namespace. A sum is absent if any of its parts is.
struct NamespaceTotal {
  size_t containers = 0;
  size_t advised_containers = 0;
  Value freed_cores = 0;
  Value freed_bytes = 0;
  bool is_partial = false;  // A gap touches the namespace.
};

// The input and the result of `cristat recommend`. The caller fills in all but `containers` and
// `namespaces`.
struct Report {
  TimeRange range;
  Duration min_history{};
  MissingNodes missing_nodes;
  std::vector<Gap> gaps;

  // The user's filters, which may have left out some of a workload's pods.
  bool names_pod_or_node = false;
  LabelSelector selector;

  std::vector<ContainerAdvice> containers;  // Sorted by key.
  std::map<std::string, NamespaceTotal> namespaces;
};

// Fills in the report's `containers` and `namespaces`, leaving out what will never run again.
// `cluster` is null on a node and for a copied recording.
void Advise(const Profiles& profiles, const objects::Cluster* cluster, Report& report);

}  // namespace cristat::advice
