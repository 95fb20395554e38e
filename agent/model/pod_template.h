#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "agent/model/profile.h"

namespace cristat {

// A workload of these kinds has a template for its pods that can be changed.
struct TemplatedKind {
  const char* kind;
  const char* api_version;
  const char* resource;
};

inline constexpr TemplatedKind kTemplatedKinds[] = {{"Deployment", "apps/v1", "deployments"},
                                                    {"StatefulSet", "apps/v1", "statefulsets"},
                                                    {"DaemonSet", "apps/v1", "daemonsets"},
                                                    {"CronJob", "batch/v1", "cronjobs"}};

// Returns the keys that lead from such a workload to the spec of its pods.
inline std::vector<const char*> PathToPodSpec(absl::string_view kind) {
  if (kind == "CronJob") return {"spec", "jobTemplate", "spec", "template", "spec"};
  return {"spec", "template", "spec"};
}

// This is what the API server says of a workload today.
struct PodTemplate {
  struct Container {
    std::string name;
    bool is_init = false;
    ResourceSettings settings;
  };

  std::vector<Container> containers;
  Labels labels;

  // An HPA scales the workload by the share of these requests that it uses.
  bool scales_by_cpu_request = false;
  bool scales_by_memory_request = false;
};

struct PodTemplates {
  std::set<std::string> listed_kinds;  // A workload of these that has no template is gone.
  // The key is a namespace, a kind and a name.
  std::map<std::tuple<std::string, std::string, std::string>, PodTemplate> by_workload;
};

}  // namespace cristat
