#include "agent/cluster/queries/query_fan_out.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "agent/base/text.h"
#include "agent/base/time/times.h"
#include "agent/cluster/metrics/wire.h"
#include "agent/history/recording.h"
#include "agent/history/wire/query_limits.h"

namespace cristat::cluster {
namespace {

// The live view keeps five minutes of each pod, which takes a client some 300 MiB for this many.
constexpr size_t kMaxLivePods = 5000;

// An agent reports each second, even while it works on a query.
constexpr Duration kMaxAgentSilence = 4s;

constexpr size_t kMaxFailureBytes = 256;

WallTime FromAgentSeconds(int64_t seconds) {
  return FromUnixSeconds(std::min(seconds, ToUnixSeconds(WallTime::max()) / 2));
}

// Returns whether the chart's DaemonSet leaves the node out.
bool CanNeverRunAgent(const Node* node) {
  const std::shared_ptr<const NodeObject> object = node != nullptr ? node->object() : nullptr;
  if (!object || node->pushed_at()) return false;
  return std::ranges::any_of(object->labels.pairs, [](const auto& label) {
    const auto& [key, value] = label;
    return (key == "kubernetes.io/os" && value != "linux") ||
           (key == "type" && value == "virtual-kubelet") ||
           (key == "virtualization" && value == "virtualnode2") ||
           (key == "eks.amazonaws.com/compute-type" && value == "fargate");
  });
}

}  // namespace

absl::StatusOr<NodesByName> NodesToAsk(const QueryRequest& request, const Cluster& cluster) {
  const query::v1::Query& query = request.query;
  const std::string& namespace_name = query.namespace_name();
  NodesByName nodes;
  if (request.selects_nothing) return nodes;
  if (!request.node.empty()) nodes[request.node] = nullptr;
  const bool needs_running_pods =
      request.IsAboutPresent() && !query.is_about_node() && request.node.empty();
  absl::flat_hash_set<const Node*> hosts;
  if (needs_running_pods) {
    size_t pods = 0;
    for (const std::string& name :
         namespace_name.empty() ? cluster.Namespaces() : std::vector{namespace_name}) {
      for (const auto& pod : cluster.Pods(name, query.pod(), request.labels)) {
        // Kubernetes begins a pod's name with that of its workload, which it may cut short.
        if (!pod->name.starts_with(query.workload().name().substr(0, 40))) continue;
        hosts.insert(pod->node.get());
        if (++pods <= kMaxLivePods) continue;
        return absl::OutOfRangeError("the present can be shown for at most 5,000 pods");
      }
    }
  }
  for (const std::shared_ptr<Node>& node : cluster.Nodes(request.node)) {
    const std::shared_ptr<const NodeObject> object = node->object();
    if (!object || (query.is_about_node() && !request.labels.Matches(object->labels.pairs)))
      continue;
    // A pod in its init containers is not yet running to the API server, but its agent knows it.
    if (!needs_running_pods || hosts.contains(node.get()) || node->ReportsPodIn(namespace_name)) {
      nodes[object->name] = node;
    }
  }
  return nodes;
}

QueryFanOut::QueryFanOut(const QueryRequest& request, const NodesByName& nodes,
                         std::shared_ptr<QueryLimiter::Ticket> ticket, Instant now)
    : deadline_(now.mono + std::chrono::milliseconds(request.query.timeout_ms())),
      expected_until_(std::min(FromUnixSeconds(request.query.until()), now.wall)),
      ticket_(std::move(ticket)) {
  for (const auto& [name, node] : nodes) {
    Answer& answer = answers_[name] = {node};
    if (node) open_[node.get()] = &answer;
    if (!node) answer.failure = "there is no such node";
  }
}

std::vector<std::shared_ptr<Node>> QueryFanOut::Tick(MonoTime now) {
  std::vector<std::shared_ptr<Node>> due;
  absl::erase_if(open_, [&](const auto& entry) {
    Answer& answer = *entry.second;
    const std::optional<MonoTime> pushed_at = answer.node->pushed_at();
    answer.failure = !pushed_at                            ? "no agent is connected"
                     : now - *pushed_at > kMaxAgentSilence ? "its agent has fallen silent"
                     : now > deadline_                     ? "its agent did not finish in time"
                                                           : "";
    answer.is_temporary = pushed_at.has_value();
    if (answer.failure.empty() && !std::exchange(answer.is_asked, true)) due.push_back(answer.node);
    return !answer.failure.empty();
  });
  return due;
}

void QueryFanOut::Take(const Node* node, std::optional<push::v1::AnswerPart> part) {
  const auto open = open_.find(node);
  if (open == open_.end()) return;
  Answer& answer = *open->second;
  // An agent connects anew about once an hour, so it is asked again.
  if (!part) {
    answer = {answer.node};
    return;
  }
  refusal_.Update(ticket_->Hold(part->data().size()));
  answer.data += part->data();
  if (!part->is_last()) return;
  open_.erase(open);
  answer.failure = ValidUtf8(part->failure().substr(0, kMaxFailureBytes));
  answer.is_whole = answer.failure.empty();
  answer.is_temporary = part->is_temporary();
  if (part->is_too_large()) refusal_.Update(absl::OutOfRangeError(answer.failure));
  if (part->recorded_until() > 0) TakeExtent(*part, answer);
}

std::vector<std::shared_ptr<Node>> QueryFanOut::Unfinished() const {
  std::vector<std::shared_ptr<Node>> nodes;
  for (const auto& [node, answer] : open_) nodes.push_back(answer->node);
  return nodes;
}

void QueryFanOut::TakeExtent(const push::v1::AnswerPart& last, Answer& answer) {
  const WallTime since = FromAgentSeconds(last.recorded_since());
  const WallTime until = FromAgentSeconds(last.recorded_until());
  recorded_since_ = std::min(recorded_since_.value_or(since), since);
  figures_since_ =
      std::min(figures_since_, std::max(since, FromAgentSeconds(last.figures_since())));
  recorded_until_.push_back(until);
  if (until + 1min >= expected_until_) return;
  answer.failure = "its recording ends at " + UtcText(until);
}

// Each node writes at its own times, so the newest few seconds are only on some. They are left out,
// and a node whose clock is wrong has no say.
void QueryFanOut::WriteExtent(JsonWriter& json) const {
  if (!recorded_since_) return;
  std::vector<WallTime> ends = recorded_until_;
  std::ranges::sort(ends);
  const WallTime until =
      *std::ranges::lower_bound(ends, ends[ends.size() / 2] - 2 * kMaxWriteDelay);
  json.Time("recordedSince", std::min(*recorded_since_, until));
  json.Time("figuresSince", std::min(figures_since_, until));
  json.Time("recordedUntil", until);
}

net::Response QueryFanOut::Finish() {
  if (!refusal_.ok()) return QueryRefusal(refusal_);
  MissingNodes missing;
  bool has_any = answers_.empty();
  for (const auto& [name, answer] : answers_) {
    if (!answer.failure.empty()) missing[name] = answer.failure;
    has_any |= answer.is_whole;
  }
  if (!has_any) return Failure(503, DescribeMissing(missing));
  const auto write = [&](JsonWriter& json) {
    WriteExtent(json);
    json.Array("nodes", [&] {
      for (auto& entry : answers_) {
        if (!entry.second.is_whole || entry.second.data.empty()) continue;
        json.Object("", [&] {
          json.Text("name", entry.first);
          const std::string data = absl::Base64Escape(std::exchange(entry.second.data, {}));
          json.Verbatim("data", absl::StrCat("\"", data, "\""));
        });
      }
    });
    json.Array("missingNodes", [&] {
      for (const auto& entry : missing) {
        json.Object("", [&] {
          json.Text("name", entry.first);
          json.Text("message", entry.second);
          json.Boolean("temporary", answers_[entry.first].is_temporary);
          if (CanNeverRunAgent(answers_[entry.first].node.get())) json.Boolean("unsupported", true);
        });
      }
    });
  };
  net::Response response =
      JsonResponse("Answers", absl::StrCat(query::kGroup, "/", query::kVersion), write);
  const auto owner = std::make_shared<std::pair<decltype(response.body), std::shared_ptr<void>>>(
      response.body, ticket_);
  response.body = {owner, owner->first.get()};
  return response;
}

net::Response QueryRefusal(const absl::Status& status) {
  if (!absl::IsOutOfRange(status)) return Failure(status);
  return Failure(413, absl::StrCat(status.message(),
                                   ", so ask for fewer pods, a shorter range or another step"));
}

}  // namespace cristat::cluster
