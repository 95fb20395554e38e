#include "agent/cluster/queries/query_fan_out.h"

#include <algorithm>

#include "agent/base/text.h"
#include "agent/cluster/agents/suits_agent.h"

namespace cristat::cluster {
namespace {

// The live view keeps five minutes of each pod, which takes a client some 300 MiB for this many.
constexpr size_t kMaxLivePods = 5000;

// An agent reports each second, even while it works on a query.
constexpr Duration kMaxAgentSilence = 4s;

constexpr size_t kMaxFailureBytes = 256;

}  // namespace

absl::StatusOr<NodesByName> NodesToAsk(const QueryRequest& request, const Cluster& cluster) {
  const query::v1::Query& query = request.query;
  const std::string& namespace_name = query.namespace_name();
  NodesByName nodes;
  if (request.selects_nothing) return nodes;
  // A confined user must not learn whether a node exists, so its name changes nothing about who is
  // asked for the past. The extent would otherwise be that node's own.
  const bool hides_node = request.is_confined && !request.node.empty();
  if (!request.node.empty() && !hides_node) nodes[request.node] = nullptr;
  const bool needs_running_pods =
      request.IsAboutPresent() && !query.is_about_node() && (request.node.empty() || hides_node);
  absl::flat_hash_set<const Node*> hosts;
  if (needs_running_pods) {
    size_t pods = 0;
    for (const std::string& name :
         namespace_name.empty() ? cluster.Namespaces() : std::vector{namespace_name}) {
      for (const auto& pod : cluster.Pods(name, query.pod(), request.labels)) {
        // Kubernetes begins a pod's name with that of its workload, which it may cut short.
        if (!pod->name.starts_with(query.workload().name().substr(0, 40))) continue;
        hosts.insert(pod->node.get());
        if (!request.node.empty() || ++pods <= kMaxLivePods) continue;
        return absl::OutOfRangeError("the present can be shown for at most 5,000 pods");
      }
    }
  }
  for (const std::shared_ptr<Node>& node :
       cluster.Nodes(hides_node && !request.IsAboutPresent() ? "" : request.node)) {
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

QueryFanOut::QueryFanOut(QueryRequest request, const NodesByName& nodes, const ClusterClock& clock,
                         LedgerSnapshot ledger, std::shared_ptr<QueryLimiter::Ticket> ticket,
                         MonoTime now)
    : request_(std::move(request)),
      clock_(clock),
      ledger_(std::move(ledger)),
      ticket_(std::move(ticket)),
      deadline_(now + std::chrono::milliseconds(request_.query.timeout_ms())) {
  for (const auto& [name, node] : nodes) {
    if (node) open_[node.get()] = {node, {name}};
    if (!node) finished_.push_back({name, /*exists=*/false, {"there is no such node"}});
  }
}

std::string QueryFanOut::QueryFor(Awaited& awaited) const {
  query::v1::Query query = request_.query;
  NodeAnswer& answer = awaited.answer;
  query.set_clock_offset_seconds(clock_.OffsetOf(*awaited.node) / 1s);
  if (query.topic() == query::v1::Query::EVENTS || query.topic() == query::v1::Query::PROFILES) {
    answer.stored_until = ledger_.StoredUntil(answer.node);
    SetRange(request_.range().Within({answer.stored_until}), query);
  }
  if (!request_.node.empty() && request_.node != answer.node) SetRange({kEpoch, kEpoch}, query);
  return query.SerializeAsString();
}

QueryFanOut::Questions QueryFanOut::Tick(MonoTime now) {
  Questions due;
  for (auto next = open_.begin(); next != open_.end();) {
    const auto entry = next++;
    Awaited& awaited = entry->second;
    const std::optional<MonoTime> pushed_at = awaited.node->pushed_at();
    const char* failure = !pushed_at                            ? "no agent is connected"
                          : now - *pushed_at > kMaxAgentSilence ? "its agent has fallen silent"
                          : now > deadline_                     ? "its agent did not finish in time"
                                                                : nullptr;
    if (failure != nullptr) {
      const std::shared_ptr<const NodeObject> object = awaited.node->object();
      const bool is_unsupported = !pushed_at && object && !SuitsAgent(*object);
      awaited.answer.failure = {failure, pushed_at.has_value(), is_unsupported};
      finished_.push_back(std::move(awaited.answer));
      open_.erase(entry);
    } else if (!std::exchange(awaited.is_asked, true)) {
      due[QueryFor(awaited)].push_back(awaited.node);
    }
  }
  return due;
}

void QueryFanOut::Take(const Node* node, std::optional<push::v1::AnswerPart> part) {
  const auto open = open_.find(node);
  if (open == open_.end() || !refusal_.ok()) return;
  NodeAnswer& answer = open->second.answer;
  // An agent connects anew about once an hour, so it is asked again.
  if (!part) {
    ticket_->Release(std::exchange(answer.packed, {}).size());
    open->second.is_asked = false;
    return;
  }
  refusal_ = ticket_->Hold(part->data().size());
  if (!refusal_.ok()) return;
  answer.packed += part->data();
  if (!part->is_last()) return;
  answer.failure = {ValidUtf8(part->failure().substr(0, kMaxFailureBytes)), part->is_temporary()};
  if (part->is_too_large()) refusal_ = absl::OutOfRangeError(answer.failure.message);
  if (part->recorded_until() > 0) {
    const WallTime until = FromUnixSeconds(part->recorded_until());
    answer.extent = {.all = {FromUnixSeconds(part->recorded_since()), until},
                     .newest = until,
                     .figures_since = FromUnixSeconds(part->figures_since())};
  }
  finished_.push_back(std::move(answer));
  open_.erase(open);
}

std::vector<std::shared_ptr<Node>> QueryFanOut::Unfinished() const {
  std::vector<std::shared_ptr<Node>> nodes;
  for (const auto& [node, awaited] : open_) nodes.push_back(awaited.node);
  return nodes;
}

}  // namespace cristat::cluster
