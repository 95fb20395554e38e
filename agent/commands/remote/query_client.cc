#include "agent/commands/remote/query_client.h"

#include "absl/strings/str_cat.h"
#include "agent/base/time/times.h"
#include "agent/history/wire/query_limits.h"
#include "agent/net/target.h"

namespace cristat::remote {
namespace {

// Each is longer than the server waits for a node.
constexpr Duration kPresentTimeout = 5s;
constexpr Duration kPastTimeout = 70s;

std::string Parameter(const char* name, absl::string_view value) {
  return value.empty() ? "" : absl::StrCat("&", name, "=", net::PercentEncode(value));
}

std::string RangeParameters(TimeRange range) {
  const auto text = [](WallTime time) { return UtcText(std::max(time, kEpoch)); };
  return Parameter("since", text(range.since)) + Parameter("until", text(range.until));
}

absl::Status ExplainNotFound(const absl::Status& refusal) {
  if (!absl::IsNotFound(refusal)) return refusal;
  return absl::UnavailableError(
      absl::StrCat("this cluster does not serve ", query::kGroup,
                   "; install cristat's chart with --set apiserver.enabled=true"));
}

}  // namespace

WallTime QueryClient::Now() {
  if (!has_asked_) Head().IgnoreError();
  return last_reply_ ? last_reply_->wall + (MonoNow() - last_reply_->mono) : WallNow();
}

TimeRange QueryClient::Bounded(TimeRange range) {
  if (range.until == TimeRange().until) range.until = std::max(Now(), range.since);
  if (range.since == kEpoch) range.since = std::max(range.until - query::kMaxRange, kEpoch);
  return range;
}

absl::StatusOr<query::Reply> QueryClient::Samples() { return Ask("samples", "", kPresentTimeout); }

absl::StatusOr<query::Reply> QueryClient::Histories(TimeRange range, Duration step,
                                                    std::optional<Entity::Kind> fold) {
  const char* group = !fold                              ? ""
                      : fold == Entity::Kind::kWorkload  ? "workload"
                      : fold == Entity::Kind::kNamespace ? "namespace"
                                                         : "total";
  return Ask("histories",
             absl::StrCat(RangeParameters(Bounded(range)), "&stepSeconds=", step / 1s,
                          Parameter("fold", group)),
             kPastTimeout);
}

absl::StatusOr<query::Reply> QueryClient::Events(TimeRange range) {
  return Ask("events", RangeParameters(Bounded(range)), kPastTimeout);
}

absl::StatusOr<query::Reply> QueryClient::Profiles(TimeRange range, Duration start_up) {
  return Ask("profiles",
             absl::StrCat(RangeParameters(Bounded(range)), "&startUpSeconds=", start_up / 1s),
             kPastTimeout);
}

absl::StatusOr<std::string> QueryClient::Findings(TimeRange range, Duration start_up) {
  const bool is_about_node = !scope_.node.empty() && scope_.namespace_name.empty() &&
                             scope_.selector.empty() && scope_.pod.empty() &&
                             scope_.workload.kind.empty();
  absl::StatusOr<std::string> body =
      api_.Fetch(absl::StrCat(PathFor(is_about_node, "findings"), RangeParameters(range),
                              "&startUpSeconds=", start_up / 1s),
                 "application/json", kPastTimeout);
  if (!absl::IsNotFound(body.status())) return body;
  return absl::UnavailableError(
      "the cluster's cristat apiserver is older than this program; upgrade the chart");
}

absl::StatusOr<query::Reply> QueryClient::Head() {
  return Ask("events", RangeParameters({kEpoch, kEpoch}), kPastTimeout);
}

// A name is part of the path, so that a role may grant just that one.
std::string QueryClient::PathFor(bool is_about_nodes, const char* topic) const {
  const auto part = [](const char* before, const std::string& name) {
    return name.empty() ? "" : absl::StrCat(before, net::PercentEncode(name));
  };
  const std::string root = absl::StrCat("/apis/", query::kApiVersion);
  const std::string selector = Parameter("labelSelector", scope_.selector);
  if (is_about_nodes) {
    return absl::StrCat(root, "/node", topic, part("/", scope_.node), "?", selector);
  }
  const Workload& workload = scope_.workload;
  return absl::StrCat(
      root, part("/namespaces/", scope_.namespace_name), "/pod", topic, part("/", scope_.pod), "?",
      selector, Parameter("node", scope_.node),
      Parameter("workload", workload.kind.empty() ? "" : workload.kind + "/" + workload.name));
}

absl::StatusOr<query::Reply> QueryClient::Ask(const char* topic, const std::string& parameters,
                                              Duration timeout) {
  has_asked_ = true;
  // Refusals come as JSON.
  const std::string accept = absl::StrCat(query::kReplyMediaType, ", application/json");
  query::Reply reply;
  for (const bool is_about_nodes : {false, true}) {
    Selection::Need& need = is_about_nodes ? scope_.nodes : scope_.pods;
    if (need == Selection::kUnwanted) continue;
    const absl::StatusOr<std::string> body =
        api_.Fetch(PathFor(is_about_nodes, topic) + parameters, accept, timeout);
    const absl::Status status = body.ok() ? reply.Add(*body) : body.status();
    if (status.ok()) continue;
    // The present of too many pods stays too much, while a shorter past may fit.
    const bool is_lasting =
        absl::IsPermissionDenied(status) || (absl::IsOutOfRange(status) && parameters.empty());
    if (need != Selection::kOptional || !is_lasting) return ExplainNotFound(status);
    need = Selection::kUnwanted;
  }
  last_reply_ = {reply.head().coverage.now, MonoNow()};
  return reply;
}

}  // namespace cristat::remote
