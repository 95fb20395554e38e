#include "agent/commands/sources/known_names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/commands/remote/query_client.h"
#include "agent/history/gap_text.h"
#include "agent/history/profiles/rollup.h"
#include "agent/history/wire/query_limits.h"
#include "agent/net/target.h"

namespace cristat {
namespace {

constexpr const char* kUnknownNamePayload = "cristat.io/unknown-name";
constexpr Duration kLookupTimeout = 30s;

// Returns a filter for each name, or without any for the namespace.
std::vector<PodFilter> NamesToCheck(const ViewFlags& view, const std::string& namespace_name) {
  // With --ignore-not-found, one unknown name must not hide the others, nor end a watch.
  if (view.ignore_not_found && (view.any_of.size() > 1 || view.watch)) return {};
  std::vector<Workload> objects = view.any_of;
  if (const auto named = ParseObjectName(view.name); named.ok()) objects.push_back(*named);
  std::vector<PodFilter> names;
  for (const Workload& object : objects) {
    // The server refuses a node that it does not know.
    if (object.name.empty() || object.kind == "Node") continue;
    PodFilter& name = names.emplace_back(PodFilter{namespace_name});
    if (object.kind == "Pod") name.pod = object.name;
    if (object.kind != "Pod") name.workload = object;
  }
  if (names.empty() && !namespace_name.empty()) names.push_back({namespace_name});
  return names;
}

// Returns the pod or the workload that the filter names, or else its namespace.
Workload ObjectOf(const PodFilter& name) {
  return !name.pod.empty()             ? Workload{"Pod", name.pod}
         : !name.workload.kind.empty() ? name.workload
                                       : Workload{"Namespace", name.namespace_name};
}

absl::Status UnknownName(const PodFilter& name, absl::string_view where) {
  const Workload object = ObjectOf(name);
  const bool has_namespace = object.kind != "Namespace" && !name.namespace_name.empty();
  absl::Status status = absl::NotFoundError(
      absl::StrCat(absl::AsciiStrToLower(object.kind), " \"", object.name, "\"",
                   has_namespace ? " of the namespace \"" + name.namespace_name + "\"" : "",
                   " was not found ", where));
  status.SetPayload(kUnknownNamePayload, absl::Cord());
  return status;
}

// Returns null for a custom kind, whose group the user need not have named.
const char* GroupPathOf(const std::string& kind) {
  if (kind == "Namespace" || kind == "Pod" || kind == "ReplicationController") return "/api/v1";
  if (kind == "Job" || kind == "CronJob") return "/apis/batch/v1";
  return ParseKind(kind).empty() ? nullptr : "/apis/apps/v1";
}

// Asks the API server for the object, and returns NotFound if there is none. The role `view` may
// get its own namespace.
absl::Status CheckExists(const PodFilter& name, const char* group_path, kube::Api& api) {
  const Workload object = ObjectOf(name);
  const bool is_namespace = object.kind == "Namespace";
  const bool is_listed = name.namespace_name.empty();
  const std::string path = absl::StrCat(
      group_path,
      is_namespace || is_listed ? "" : "/namespaces/" + net::PercentEncode(name.namespace_name),
      "/", absl::AsciiStrToLower(object.kind),
      is_listed ? "s?resourceVersion=0&fieldSelector=metadata.name%3D" : "s/",
      net::PercentEncode(object.name));
  rapidjson::Document reply;
  absl::Status status = api.Get(path, kLookupTimeout, reply);
  const bool is_empty =
      status.ok() && is_listed && kube::Elements(kube::Member(reply, "items")).Empty();
  return is_empty ? absl::NotFoundError("") : status;
}

// Returns whether the gap is known to be of what has the name. Of a node that has left, only the
// workloads may be known, and their pods' names begin with theirs.
bool IsOf(const Gap& gap, const PodFilter& name) {
  if (gap.pod.empty() && gap.workload.name.empty()) return false;
  if (name.pod.empty())
    return name.workload.kind.empty() || name.workload.name == gap.workload.name;
  return gap.pod.empty() ? name.pod.starts_with(PodNamePrefix(gap.workload.name))
                         : name.pod == gap.pod;
}

// Asks the cluster's server, the cheapest question first. A role may allow only some of them.
// `gaps` gets those that may hide a name that was not found.
absl::Status CheckWithServer(const PodFilter& name, AskedRange asked_range, absl::string_view where,
                             kube::Api& api, std::optional<std::vector<Gap>>& gaps) {
  remote::QueryClient client(
      api, {.namespace_name = name.namespace_name, .pod = name.pod, .workload = name.workload});
  std::vector<std::function<absl::StatusOr<query::Reply>()>> questions = {
      [&] { return client.Samples(); }};
  std::vector<TimeRange> ranges = {client.Bounded({})};
  const TimeRange asked = asked_range(client.Now());
  const WallTime asked_end = asked.since > kEpoch ? asked.since + query::kMaxRange : asked.until;
  if (asked_end < ranges[0].until) ranges.push_back(client.Bounded({.until = asked_end}));
  for (const TimeRange range : ranges) {
    questions.emplace_back([&client, range] { return client.Events(range); });
    // Only its profiles outlive the nodes of a workload that never had an event.
    questions.emplace_back(
        [&client, range] { return client.Profiles(range, history::kDefaultStartUp); });
    questions.emplace_back([&client, range] { return client.Histories(range, 24h); });
  }
  absl::Status refusal;
  for (const auto& ask : questions) {
    const absl::StatusOr<query::Reply> reply = ask();
    if (absl::IsOutOfRange(reply.status())) return absl::OkStatus();  // Too large, so it exists.
    if (absl::IsDeadlineExceeded(reply.status())) return reply.status();
    if (!reply.ok()) {
      refusal.Update(reply.status());
      continue;
    }
    gaps = reply->head().coverage.gaps;
    const auto has_name = [&](const Gap& gap) { return IsOf(gap, name); };
    if (reply->HasAny() || std::ranges::any_of(*gaps, has_name)) return absl::OkStatus();
  }
  if (!gaps || (!refusal.ok() && !absl::IsPermissionDenied(refusal))) return refusal;
  return UnknownName(name, where);
}

bool IsIn(const PodFilter& name, const Moment& moment) {
  return std::ranges::any_of(moment.rows,
                             [&](const Row& row) { return name.Selects(*row.entity); });
}

// Looks at the newest second and the events first, which are quick to read.
absl::StatusOr<bool> IsRecorded(const PodFilter& name, Recording& recording) {
  const absl::StatusOr<Extent> extent = recording.FindExtent();
  if (absl::IsNotFound(extent.status())) return false;
  if (!extent.ok()) return extent.status();
  bool is_found = false;
  const auto look = [&](const Moment& moment) { return !(is_found |= IsIn(name, moment)); };
  absl::Status status = recording.ReadMoments({extent->newest, extent->newest}, false, look);
  if (!is_found) {
    status.Update(
        recording.ReadEvents({}, 0, [&](const Event& event) { is_found |= name.Selects(event); })
            .status());
  }
  if (!is_found)
    status.Update(recording.ReadMoments(extent->all, /*prefers_summaries=*/true, look));
  if (is_found || status.ok()) return is_found;
  return status;
}

}  // namespace

absl::Status CheckNamesInCluster(const ViewFlags& view, const std::string& namespace_name,
                                 AskedRange asked, kube::Api& api) {
  for (const PodFilter& name : NamesToCheck(view, namespace_name)) {
    const char* group_path = GroupPathOf(ObjectOf(name).kind);
    absl::Status status =
        group_path != nullptr ? CheckExists(name, group_path, api) : absl::NotFoundError("");
    if (absl::IsNotFound(status) || absl::IsPermissionDenied(status)) {
      const char* where = group_path == nullptr ? "in the cluster's recording"
                          : absl::IsNotFound(status)
                              ? "in the cluster or in its recording"
                              : "in the recording, and you may not look it up in the cluster";
      std::optional<std::vector<Gap>> gaps;
      status = CheckWithServer(name, asked, where, api, gaps);
      // These are no part of the error, since --ignore-not-found hides that.
      if (IsUnknownName(status) && gaps) std::ranges::for_each(history::DescribeGaps(*gaps), Log);
    }
    if (!status.ok()) return status;
  }
  return absl::OkStatus();
}

absl::Status CheckNamesOnNode(const ViewFlags& view, const Moment& present, Recording* recording) {
  for (const PodFilter& name : NamesToCheck(view, view.namespace_name)) {
    if (IsIn(name, present)) continue;
    if (recording == nullptr) return UnknownName(name, "on this node");
    const absl::StatusOr<bool> is_recorded = IsRecorded(name, *recording);
    if (!is_recorded.ok()) return is_recorded.status();
    if (!*is_recorded) return UnknownName(name, "on this node or in its recording");
  }
  return absl::OkStatus();
}

bool IsUnknownName(const absl::Status& status) {
  return status.GetPayload(kUnknownNamePayload).has_value();
}

}  // namespace cristat
