#include "agent/model/pod_filter.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace cristat {
namespace {

// What a filter goes by, of an entity or an event.
struct Candidate {
  const std::string& namespace_name;
  const std::string& pod;
  const Labels& labels;
  const Workload& workload;
  bool is_guessed;

  // A pod also belongs to its Job or ReplicaSet, which only its labels and its name tell.
  bool IsOf(const Workload& wanted) const {
    const auto is_named = [&](absl::string_view name) {
      return !name.empty() && (wanted.name.empty() || wanted.name == name);
    };
    if (wanted.kind == "Pod") return is_named(pod);
    if (NamesKind(wanted.kind, workload.kind)) return is_named(workload.name);
    if (wanted.kind == "Job") return is_named(LabelValue(labels, "job-name"));
    return wanted.kind == "ReplicaSet" && std::ranges::any_of(labels, [&](const auto& label) {
             return label.first.ends_with("pod-template-hash") &&
                    (wanted.name.empty() || (wanted.name.ends_with(label.second) &&
                                             GeneratedPrefix(pod) == PodNamePrefix(wanted.name)));
           });
  }

  bool Meets(const PodFilter& filter) const {
    const auto is_of = [&](const Workload& wanted) { return IsOf(wanted); };
    const auto may_be_of = [&](const Workload& wanted) {
      return filter.keeps_guesses && is_guessed && pod.starts_with(PodNamePrefix(wanted.name)) &&
             wanted.kind != "Pod" && wanted.kind != "Job" && wanted.kind != "ReplicaSet";
    };
    return (filter.namespace_name.empty() || filter.namespace_name == namespace_name) &&
           (filter.pod.empty() || filter.pod == pod) &&
           (filter.workload.kind.empty() || IsOf(filter.workload) || may_be_of(filter.workload)) &&
           (filter.any_of.empty() || std::ranges::any_of(filter.any_of, is_of)) &&
           filter.selector.Matches(labels);
  }
};

// Takes any word but Kubernetes' own kinds that people may try, and that control no pods.
std::string ParseCustomKind(absl::string_view word) {
  constexpr absl::string_view kOthers[] = {"svc", "Service",   "ing",    "Ingress",
                                           "cm",  "ConfigMap", "Secret", "pvc",
                                           "pv",  "hpa",       "ns",     "Namespace"};
  if (word.empty() || !absl::ascii_isalpha(word[0]) ||
      !std::ranges::all_of(word, absl::ascii_isalnum) ||
      std::ranges::any_of(kOthers, [&](auto other) { return NamesKind(word, other); })) {
    return "";
  }
  std::string kind{word};
  kind[0] = absl::ascii_toupper(kind[0]);
  return kind;
}

}  // namespace

bool PodFilter::Selects(const Entity& entity) const {
  return entity.kind == Entity::Kind::kPod &&
         Candidate{entity.namespace_name, entity.pod, entity.labels, entity.workload,
                   entity.namespace_uid.empty()}
             .Meets(*this);
}

bool PodFilter::Selects(const Event& event) const {
  return !event.pod.empty() && Candidate{event.namespace_name, event.pod, event.pod_labels,
                                         event.workload, event.namespace_uid.empty()}
                                   .Meets(*this);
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
      {"Pod", "po"},          {"Node", "no"},       {"Deployment", "deploy"},
      {"StatefulSet", "sts"}, {"DaemonSet", "ds"},  {"Job", "job"},
      {"CronJob", "cj"},      {"ReplicaSet", "rs"}, {"ReplicationController", "rc"}};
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

bool NamesKind(absl::string_view typed, absl::string_view kind) {
  if (kind.empty()) return false;
  if (absl::EndsWith(kind, "y") && absl::EndsWithIgnoreCase(typed, "ies")) {
    return absl::EqualsIgnoreCase(typed.substr(0, typed.size() - 3),
                                  kind.substr(0, kind.size() - 1));
  }
  if (!absl::StartsWithIgnoreCase(typed, kind)) return false;
  const std::string ending = absl::AsciiStrToLower(typed.substr(kind.size()));
  return ending.empty() || ending == "s" || ending == "es";
}

absl::StatusOr<Workload> ParseObjectName(absl::string_view text) {
  const std::vector<std::string> parts = absl::StrSplit(text, '/');
  const std::string word = parts.size() == 1 ? "pod" : parts[0].substr(0, parts[0].find('.'));
  std::string kind = ParseKind(word);
  if (kind.empty()) kind = ParseCustomKind(word);
  if (!kind.empty() && parts.size() <= 2 && !parts.back().empty())
    return Workload{kind, parts.back()};
  return absl::InvalidArgumentError(
      "expected KIND/NAME, with the kind pod, node, or one that controls pods, such as deploy, "
      "sts, ds, job, cronjob or rollout");
}

}  // namespace cristat
