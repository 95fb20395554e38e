#include "agent/commands/remote/query_client.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "agent/base/text.h"
#include "agent/base/time/times.h"
#include "agent/history/wire/packing.h"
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

void AddReply(const kube::Json& reply, Answers& answers) {
  for (const kube::Json& node : kube::Elements(kube::Member(reply, "missingNodes"))) {
    answers.missing_nodes[ValidUtf8(kube::Text(kube::Member(node, "name")))] =
        ValidUtf8(kube::Text(kube::Member(node, "message")));
    answers.may_be_more |= !kube::Member(node, "unsupported").IsTrue();
  }
  for (const kube::Json& node : kube::Elements(kube::Member(reply, "nodes"))) {
    const std::string name = ValidUtf8(kube::Text(kube::Member(node, "name")));
    std::string packed;
    absl::StatusOr<query::v1::Answer> answer =
        absl::Base64Unescape(kube::Text(kube::Member(node, "data")), &packed)
            ? query::Unpack(packed)
            : absl::DataLossError("its answer is not in Base64");
    if (!answer.ok()) {
      answers.missing_nodes[name] = std::string{answer.status().message()};
      answers.may_be_more = true;
      continue;
    }
    if (answer->repeated_seconds() > 0) {
      answers.missing_nodes[name] = absl::StrCat("its clock was set back, so ",
                                                 answer->repeated_seconds(), " s are left out");
    }
    if (!answer->recording_fault().empty()) {
      answers.missing_nodes[name] =
          "its agent cannot record: " + ValidUtf8(answer->recording_fault());
      answers.may_be_more = true;
    }
    answers.nodes.push_back({name, *std::move(answer)});
  }
  const WallTime since = kube::Timestamp(kube::Member(reply, "recordedSince"));
  const WallTime until = kube::Timestamp(kube::Member(reply, "recordedUntil"));
  const WallTime figures_since = kube::Timestamp(kube::Member(reply, "figuresSince"));
  if (until == kEpoch) return;
  answers.recorded = {
      .all = {since, until}, .newest = until, .figures_since = std::max(since, figures_since)};
}

absl::Status ExplainNotFound(const absl::Status& refusal) {
  if (!absl::IsNotFound(refusal)) return refusal;
  return absl::UnavailableError(
      absl::StrCat("this cluster does not serve ", query::kGroup,
                   "; install cristat's chart with --set apiserver.enabled=true"));
}

}  // namespace

TimeRange Bounded(TimeRange range) {
  if (range.until == TimeRange().until) range.until = std::max(WallNow(), range.since);
  if (range.since == kEpoch) range.since = std::max(range.until - query::kMaxRange, kEpoch);
  return range;
}

absl::StatusOr<Answers> QueryClient::Samples() { return Ask("samples", "", kPresentTimeout); }

absl::StatusOr<Answers> QueryClient::Histories(TimeRange range, Duration step) {
  return Ask("histories", absl::StrCat(RangeParameters(range), "&stepSeconds=", step / 1s),
             kPastTimeout);
}

absl::StatusOr<Answers> QueryClient::Events(TimeRange range) {
  return Ask("events", RangeParameters(range), kPastTimeout);
}

absl::StatusOr<Answers> QueryClient::Profiles(TimeRange range, Duration start_up) {
  return Ask("profiles", absl::StrCat(RangeParameters(range), "&startUpSeconds=", start_up / 1s),
             kPastTimeout);
}

// A name is part of the path, so that a role may grant just that one.
std::string QueryClient::PathFor(bool is_about_nodes, const char* topic) const {
  const auto part = [](const char* before, const std::string& name) {
    return name.empty() ? "" : absl::StrCat(before, net::PercentEncode(name));
  };
  const std::string root = absl::StrCat("/apis/", query::kGroup, "/", query::kVersion);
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

absl::StatusOr<Answers> QueryClient::Ask(const char* topic, const std::string& parameters,
                                         Duration timeout) {
  Answers answers;
  for (const bool is_about_nodes : {false, true}) {
    Selection::Need& need = is_about_nodes ? scope_.nodes : scope_.pods;
    if (need == Selection::kUnwanted) continue;
    rapidjson::Document reply;
    const absl::Status status =
        api_.Get(PathFor(is_about_nodes, topic) + parameters, timeout, reply);
    if (status.ok()) {
      AddReply(reply, answers);
      continue;
    }
    // The present of too many pods stays too much, while a shorter past may fit.
    const bool is_lasting =
        absl::IsPermissionDenied(status) || (absl::IsOutOfRange(status) && parameters.empty());
    if (need != Selection::kOptional || !is_lasting) return ExplainNotFound(status);
    need = Selection::kUnwanted;
  }
  return answers;
}

}  // namespace cristat::remote
