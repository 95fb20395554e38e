#include "agent/model/pod_filter.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace cristat {
namespace {

bool Meets(const PodFilter& filter, const std::string& namespace_name, const std::string& pod,
           const Labels& labels, const Workload& workload) {
  const auto is_of = [&](const Workload& wanted) {
    // The workload of a CronJob's pod is the CronJob, and only a label names its Job.
    const absl::string_view name = wanted.kind == "Pod"           ? pod
                                   : wanted.kind == workload.kind ? absl::string_view(workload.name)
                                   : wanted.kind == "Job"         ? LabelValue(labels, "job-name")
                                                                  : "";
    return !name.empty() && (wanted.name.empty() || wanted.name == name);
  };
  return (filter.namespace_name.empty() || filter.namespace_name == namespace_name) &&
         (filter.pod.empty() || filter.pod == pod) &&
         (filter.workload.kind.empty() || is_of(filter.workload)) &&
         (filter.any_of.empty() || std::ranges::any_of(filter.any_of, is_of)) &&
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

std::string ParseKind(absl::string_view word) {
  constexpr std::pair<const char*, const char*> kShortNames[] = {
      {"Pod", "po"},       {"Node", "no"}, {"Deployment", "deploy"}, {"StatefulSet", "sts"},
      {"DaemonSet", "ds"}, {"Job", "job"}, {"CronJob", "cj"}};
  std::string typed = absl::AsciiStrToLower(word);
  for (const absl::string_view group_or_version : {".", ".apps", ".batch", ".v1"}) {
    if (absl::EndsWith(typed, group_or_version))
      typed.resize(typed.size() - group_or_version.size());
  }
  for (const auto& [kind, short_name] : kShortNames) {
    const std::string singular = absl::AsciiStrToLower(kind);
    if (typed == singular || typed == singular + "s" || typed == short_name) return kind;
  }
  return "";
}

absl::StatusOr<Workload> ParseObjectName(absl::string_view text) {
  const std::vector<std::string> parts = absl::StrSplit(text, '/');
  const std::string kind =
      parts.size() == 1 ? "Pod" : ParseKind(parts[0].substr(0, parts[0].find('.')));
  if (!kind.empty() && parts.size() <= 2 && !parts.back().empty())
    return Workload{kind, parts.back()};
  return absl::InvalidArgumentError(
      "expected KIND/NAME, with the kind pod, deploy, sts, ds, job, cronjob or node");
}

}  // namespace cristat
