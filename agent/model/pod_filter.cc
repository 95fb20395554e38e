#include "agent/model/pod_filter.h"

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace cristat {
namespace {

bool Meets(const PodFilter& filter, const std::string& namespace_name, const std::string& pod,
           const Labels& labels, const Workload& workload) {
  const Workload& wanted = filter.workload;
  // The workload of a CronJob's pod is the CronJob, and only a label names its Job.
  const bool is_of_job = wanted.kind == "Job" && LabelValue(labels, "job-name") == wanted.name;
  return (filter.namespace_name.empty() || filter.namespace_name == namespace_name) &&
         (filter.pod.empty() || filter.pod == pod) &&
         (wanted.kind.empty() || wanted == workload || is_of_job) &&
         filter.selector.Matches(labels);
}

}  // namespace

bool PodFilter::Selects(const Entity& entity) const {
  return entity.kind == Entity::Kind::kPod &&
         Meets(*this, entity.namespace_name, entity.pod, entity.labels, entity.workload);
}

bool PodFilter::Selects(const Event& event) const {
  return !event.pod.empty() &&
         Meets(*this, event.namespace_name, event.pod, event.pod_labels, event.workload);
}

std::vector<Row> PodFilter::RowsOf(const Moment& moment) const {
  absl::flat_hash_set<absl::string_view> pods;
  for (const Row& row : moment.rows) {
    if (Selects(*row.entity)) pods.insert(row.entity->key);
  }
  std::vector<Row> rows;
  for (const Row& row : moment.rows) {
    if (pods.contains(row.entity->PodKey())) rows.push_back(row);
  }
  return rows;
}

absl::StatusOr<Workload> ParseObjectName(absl::string_view text) {
  constexpr std::pair<const char*, const char*> kShortNames[] = {
      {"Pod", "po"},       {"Node", "no"}, {"Deployment", "deploy"}, {"StatefulSet", "sts"},
      {"DaemonSet", "ds"}, {"Job", "job"}, {"CronJob", "cj"}};
  const std::vector<std::string> parts = absl::StrSplit(text, '/');
  // `kubectl get -o name` adds the group, as in "deployment.apps/web".
  const std::string typed =
      parts.size() == 1 ? "pod" : absl::AsciiStrToLower(parts[0].substr(0, parts[0].find('.')));
  for (const auto& [kind, short_name] : kShortNames) {
    const std::string singular = absl::AsciiStrToLower(kind);
    const bool is_meant = typed == singular || typed == singular + "s" || typed == short_name;
    if (is_meant && parts.size() <= 2 && !parts.back().empty()) return Workload{kind, parts.back()};
  }
  return absl::InvalidArgumentError(
      "expected KIND/NAME, with the kind pod, deploy, sts, ds, job, cronjob or node");
}

}  // namespace cristat
