#include "agent/model/workload.h"

#include <algorithm>

#include "absl/strings/numbers.h"

namespace cristat {
namespace {

// Kubernetes cuts a controller's name short so that those of its pods are no longer than this.
constexpr size_t kMaxGeneratedName = 63;

constexpr const char* kJobName = "batch.kubernetes.io/job-name";
constexpr const char* kLegacyJobName = "job-name";
constexpr const char* kJobUid = "controller-uid";
constexpr const char* kStatefulPodName = "statefulset.kubernetes.io/pod-name";
constexpr const char* kRevisionHash = "controller-revision-hash";
constexpr const char* kTemplateGeneration = "pod-template-generation";
constexpr const char* kTemplateHash = "pod-template-hash";

// Splits "web-7d4b9" into "web" and "7d4b9". Without a dash the first part is empty.
std::pair<absl::string_view, absl::string_view> SplitSuffix(absl::string_view name) {
  const size_t dash = name.rfind('-');
  if (dash == absl::string_view::npos) return {"", name};
  return {name.substr(0, dash), name.substr(dash + 1)};
}

// A CronJob ends the name of each Job with the minute for which it was scheduled. A date such as
// 20260105 has as many digits, but read as a minute it lies decades back.
bool IsScheduledMinute(absl::string_view suffix, WallTime pod_created_at) {
  constexpr int64_t kDay = 24 * 60;
  uint32_t minute = 0;
  if (!absl::SimpleAtoi(suffix, &minute)) return false;
  const int64_t delay = pod_created_at.time_since_epoch() / 1min - minute;
  return delay >= -kDay && delay <= 365 * kDay;
}

Workload ControllerByLabels(absl::string_view pod, const Labels& labels) {
  const auto has = [&](absl::string_view key) { return !LabelValue(labels, key).empty(); };
  for (const char* key : {kJobName, kLegacyJobName}) {
    if (has(key) && has(kJobUid)) return {"Job", std::string{LabelValue(labels, key)}};
  }
  const std::string stem{SplitSuffix(pod).first};
  if (stem.empty()) return {};
  if (LabelValue(labels, kStatefulPodName) == pod) return {"StatefulSet", stem};
  if (has(kTemplateGeneration) && has(kRevisionHash) && pod.size() < kMaxGeneratedName) {
    return {"DaemonSet", stem};
  }
  const bool ends_in_hash = SplitSuffix(stem).second == LabelValue(labels, kTemplateHash);
  return ends_in_hash && has(kTemplateHash) ? Workload{"ReplicaSet", stem} : Workload();
}

}  // namespace

absl::string_view LabelValue(const Labels& labels, absl::string_view key) {
  const auto found = std::ranges::find(labels, key, &Labels::value_type::first);
  return found == labels.end() ? absl::string_view() : found->second;
}

bool IsWorkloadLabel(absl::string_view key) {
  constexpr absl::string_view kKeys[] = {kJobName,         kLegacyJobName, kJobUid,
                                         kStatefulPodName, kRevisionHash,  kTemplateGeneration,
                                         kTemplateHash};
  return std::ranges::count(kKeys, key) > 0;
}

Workload OwnerOfController(Workload controller, const Labels& pod_labels, WallTime pod_created_at) {
  const auto [stem, suffix] = SplitSuffix(controller.name);
  if (stem.empty() || suffix.empty()) return controller;
  if (controller.kind == "ReplicaSet" && suffix == LabelValue(pod_labels, kTemplateHash)) {
    return {"Deployment", std::string{stem}};
  }
  if (controller.kind == "Job" && IsScheduledMinute(suffix, pod_created_at)) {
    return {"CronJob", std::string{stem}};
  }
  return controller;
}

Workload WorkloadByLabels(absl::string_view pod, const Labels& labels, WallTime created_at) {
  return OwnerOfController(ControllerByLabels(pod, labels), labels, created_at);
}

}  // namespace cristat
