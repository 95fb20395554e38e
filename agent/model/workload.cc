#include "agent/model/workload.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace cristat {
namespace {

// Kubernetes cuts a controller's name short so that those of its pods are no longer than this.
constexpr size_t kMaxGeneratedName = 63;
constexpr size_t kRandomSuffix = 5;

constexpr const char* kJobName = "batch.kubernetes.io/job-name";
constexpr const char* kLegacyJobName = "job-name";
constexpr const char* kJobUid = "controller-uid";
constexpr const char* kStatefulPodName = "statefulset.kubernetes.io/pod-name";
constexpr const char* kRevisionHash = "controller-revision-hash";
constexpr const char* kTemplateGeneration = "pod-template-generation";
constexpr const char* kTemplateHash = "pod-template-hash";
constexpr const char* kRolloutHash = "rollouts-pod-template-hash";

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

// A long name has lost the end of its hash. One character of that could be there by chance.
Workload ReplicaSetOf(absl::string_view pod, absl::string_view hash) {
  const auto [owner, kept] = SplitSuffix(GeneratedPrefix(pod));
  if (pod.size() == kMaxGeneratedName && kept.size() > 1 && absl::StartsWith(hash, kept)) {
    return {"ReplicaSet", absl::StrCat(owner, "-", hash)};
  }
  const absl::string_view stem = SplitSuffix(pod).first;
  return SplitSuffix(stem).second == hash ? Workload{"ReplicaSet", std::string{stem}} : Workload();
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
  for (const char* key : {kRolloutHash, kTemplateHash}) {
    if (has(key)) return ReplicaSetOf(pod, LabelValue(labels, key));
  }
  return {};
}

}  // namespace

absl::string_view LabelValue(const Labels& labels, absl::string_view key) {
  const auto found = std::ranges::find(labels, key, &Labels::value_type::first);
  return found == labels.end() ? absl::string_view() : found->second;
}

bool IsWorkloadLabel(absl::string_view key) {
  constexpr absl::string_view kKeys[] = {kJobName,         kLegacyJobName, kJobUid,
                                         kStatefulPodName, kRevisionHash,  kTemplateGeneration,
                                         kTemplateHash,    kRolloutHash};
  return std::ranges::count(kKeys, key) > 0;
}

absl::string_view RevisionHash(const Labels& pod_labels) {
  for (const char* key : {kRolloutHash, kTemplateHash, kRevisionHash}) {
    // A StatefulSet puts its own name before the hash.
    const absl::string_view hash = SplitSuffix(LabelValue(pod_labels, key)).second;
    if (!hash.empty()) return hash;
  }
  return "";
}

absl::string_view GeneratedPrefix(absl::string_view pod) {
  return pod.substr(0, pod.size() - std::min(pod.size(), kRandomSuffix));
}

std::string PodNamePrefix(absl::string_view controller) {
  return absl::StrCat(controller, "-").substr(0, kMaxGeneratedName - kRandomSuffix);
}

Workload OwnerOfController(Workload controller, const Labels& pod_labels, WallTime pod_created_at) {
  const auto [stem, suffix] = SplitSuffix(controller.name);
  if (stem.empty() || suffix.empty()) return controller;
  if (controller.kind == "ReplicaSet" && suffix == LabelValue(pod_labels, kTemplateHash)) {
    return {"Deployment", std::string{stem}};
  }
  if (controller.kind == "ReplicaSet" && suffix == LabelValue(pod_labels, kRolloutHash)) {
    return {"Rollout", std::string{stem}};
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
