#include "agent/cluster/schemas.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/model/event.h"

namespace cristat::cluster {
namespace {

using Fields = std::vector<Schema>;

Fields operator+(Fields first, const Fields& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Fields WithStatus(const char* description, Fields fields) {
  return {{"metadata", "object", "Its name and namespace, and the labels of its pods."},
          {"status", "object", description, std::move(fields)}};
}

Fields WorkloadFields() {
  return {{"namespace", "string", "The namespace of the pods."},
          {"workloadKind", "string", "The kind of their top controller, or Pod."},
          {"workload", "string", "The name of that."},
          {"container", "string", "The container, unless it is about whole pods."}};
}

Fields IncidentFields() {
  return WorkloadFields() +
         Fields{{"cause", "string",
                 absl::StrCat("The cause of an exit (", absl::StrJoin(AllNames<Cause>(), ", "),
                              "), or else what was seen, such as throttled or near-limit.")},
                {"type", "string", "Warning or Normal."},
                {"subject", "string", "NAMESPACE/KIND/WORKLOAD/CONTAINER, or node/NAME."},
                {"pod", "string", "The pod to which it happened last."},
                {"node", "string", "The node of that pod."},
                {"pods", "integer", "To how many pods it happened."},
                {"count", "integer", "How often it happened."},
                {"since", "time", "The first time."},
                {"until", "time", "The last time."},
                {"summary", "string", "What happened, as a sentence."},
                {"evidence", "string[]", "Sentences that show it."}};
}

Fields AdviceFields(const char* unit) {
  Fields fields = {{"reason", "string", "Why the advice is as it is, or why there is none."},
                   {"noPatch", "string", "Why the advice cannot be applied as things are."},
                   {"isRequestKnown", "boolean", "False if today's request is unknown."}};
  for (const auto& [name, text] :
       {std::pair("request", "Today's request."),
        {"limit", "Today's limit."},
        {"advisedRequest", "The request to set. Absent without enough history."},
        {"advisedLimit", "The limit to set."},
        {"frees", "The requests that this frees over all pods. Negative if they grow."},
        {"p50", "The median of single seconds after the start-up."},
        {"p95", "Their 95th percentile."},
        {"p99", "Their 99th percentile."},
        {"peak", "The highest of them."},
        {"startUpPeak", "The highest second of the start-up."}}) {
    fields.push_back({absl::StrCat(name, unit), "number", text});
  }
  return fields;
}

Fields GapFields() {
  return {{"partial", "boolean", "True if a part of the answer is missing."},
          {"gaps", "object[]", "What is missing: when, of which node and workload, and why."}};
}

Schema QuerySchema(absl::string_view kind) {
  const Fields head =
      GapFields() +
      Fields{{"now", "time", "The cluster's time."},
             {"recordedSince", "time", "The earliest time of which anything is kept."},
             {"figuresSince", "time", "Before this, only events and profiles are left."},
             {"recordedUntil", "time", "The last second that all healthy nodes have written."},
             {"ledgerSince", "time", "A node that left before this is unknown."},
             {"missingNodes", "object[]", "The nodes that did not answer, and why."}};
  if (absl::EndsWith(kind, "Events")) {
    return {
        .description = "Recorded OOM kills, exits and other events. Takes since and until.",
        .fields = head + Fields{{"events", "object[]", "As from kubectl cristat events -o json."}}};
  }
  if (kind == "PodProfiles") {
    return {.description = "What each container of a workload has used. Takes since and until.",
            .fields = head +
                      Fields{{"containers", "object[]", "Histograms of start-up and steady use."}}};
  }
  return {
      .description = absl::EndsWith(kind, "Sample")
                         ? "The present figures. Takes fold."
                         : "Recorded figures. Takes since, until, stepSeconds and fold.",
      .fields = head + Fields{{"steps", "object[]", "As from kubectl cristat history -o json."}}};
}

Schema UsageSchema(bool is_pod) {
  const Schema usage{"usage",
                     "object",
                     "What it uses.",
                     {{"cpu", "string", "The mean over the window, as a quantity of cores."},
                      {"memory", "string", "The working set, as a quantity of bytes."}}};
  return {.description = is_pod ? "The CPU and memory that a pod's containers use."
                                : "The CPU and memory that a node uses.",
          .fields = {{"metadata", "object", "Its name and labels."},
                     {"timestamp", "time", "When the window ended."},
                     {"window", "string", "The time over which CPU use is averaged."},
                     is_pod ? Schema{"containers",
                                     "object[]",
                                     "Each running container.",
                                     {{"name", "string", "As in the pod's spec."}, usage}}
                            : usage}};
}

Schema ValuesSchema(bool is_external, absl::string_view version) {
  const Schema name{"metricName", "string", "The metric."};
  const bool is_old = version == "v1beta1";
  Fields fields = {
      is_old ? name : Schema{"metric", "object", "The metric.", {{"name", "string", "Its name."}}},
      is_external ? Schema{"metricLabels", "object", "For namespace_cpu_cores, the namespace."}
                  : Schema{"describedObject", "object", "The object that it is of."},
      {"timestamp", "time", "When the window ended."},
      {is_old ? "window" : "windowSeconds", "integer",
       "The seconds over which a rate is averaged."},
      {"value", "string", "The value, as a quantity."}};
  return {
      .description = "Values for an autoscaler.",
      .fields = {{"metadata", "object", "Empty."}, {"items", "object[]", "The values.", fields}}};
}

Schema SchemaWithoutType(absl::string_view kind, absl::string_view version) {
  if (absl::EndsWith(kind, "Metrics")) return UsageSchema(kind == "PodMetrics");
  if (absl::EndsWith(kind, "ValueList")) return ValuesSchema(kind != "MetricValueList", version);
  const Schema partial{"partial", "boolean", "True if a part of the workload's past is unknown."};
  if (kind == "Incident") {
    return {.description =
                "The warnings of one cause that a workload has had in the last day. "
                "kubectl cristat why says more.",
            .fields = WithStatus("What happened.", IncidentFields() + Fields{partial})};
  }
  if (kind == "Advice") {
    return {
        .description =
            "What one container of a workload should request, as from kubectl "
            "cristat recommend.",
        .fields = WithStatus(
            "The use, today's amounts and the advice.",
            WorkloadFields() +
                Fields{
                    partial,
                    {"managedBy", "string", "The tool whose source the amounts belong in."},
                    {"pods", "integer", "The pods that run it."},
                    {"historySeconds", "integer", "For how long it was recorded."},
                    {"cpu", "object", "In cores.",
                     AdviceFields("Cores") +
                         Fields{{"throttledRatio", "number", "The throttled share of periods."},
                                {"startUpThrottledRatio", "number", "That of the start-up."}}},
                    {"memory", "object", "In bytes.",
                     AdviceFields("Bytes") + Fields{{"oomKills", "integer", "Its OOM kills."}}}})};
  }
  if (absl::EndsWith(kind, "Findings")) {
    return {
        .description = "What kubectl cristat why says. Takes since and until.",
        .fields =
            GapFields() +
            Fields{{"verdict", "string", "problems, healthy, partial, absent or not-covered."},
                   {"since", "time", "The first second that was looked at."},
                   {"until", "time", "The last one."},
                   {"notes", "string[]", "Sentences about the whole."},
                   {"findings", "object[]", "Problems first, and then the latest first.",
                    IncidentFields() +
                        Fields{{"rootCause", "string", "What the figures show behind the cause."},
                               {"neighbour", "string", "The pod that took the resource."},
                               {"reachesLimitAt", "time", "When its memory will reach its limit."},
                               {"advice", "string", "What to change."},
                               {"command", "string", "What to run next."}}}}};
  }
  if (!absl::EndsWith(kind, "Checks")) return QuerySchema(kind);
  return {.description = kind == "NodeChecks"
                             ? "What kubectl cristat check says of the server and the agents."
                             : "What kubectl cristat check says of applications' metrics.",
          .fields = {{"checks", "object[]", "Each with subject, verdict, detail and advice."}}};
}

}  // namespace

Schema SchemaOf(absl::string_view kind, absl::string_view version) {
  Schema schema = SchemaWithoutType(kind, version);
  schema.name = std::string{kind};
  schema.type = "object";
  return schema;
}

}  // namespace cristat::cluster
