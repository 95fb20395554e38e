#include "agent/cluster/metrics/usage_coverage.h"

#include <malloc.h>

#include "absl/strings/str_cat.h"
#include "agent/base/problems.h"
#include "agent/net/io_thread.h"

namespace cristat::cluster {
namespace {

using kube::Json;

// Agents connect at random times within a span, the spread, that grows by this for each node. Each
// costs a handshake and a TokenReview, and this keeps them to 160 a second.
constexpr Duration kSpreadPerNode = 6250us;

// Beyond the spread, an agent needs this long to find a new replica and report to it.
constexpr Duration kTimeToConnect = 10s;

// An agent that restarts is silent for less than this, so a failed scrape does no harm until then.
constexpr Duration kAgentRestart = 15s;

}  // namespace

UsageCoverage::UsageCoverage(boost::asio::io_context& io, kube::ApiClient& api,
                             kube::ApiClient kubelets, std::vector<std::string> address_types,
                             Duration window, Cluster& cluster, ServerHealth& health, Needs needs)
    : io_(io),
      address_types_(std::move(address_types)),
      window_(window),
      cluster_(cluster),
      health_(health),
      scraper_(std::move(kubelets), health),
      nodes_(
          io, api,
          {.name = "nodes",
           .path = "/api/v1/nodes?",
           .is_paged = true,
           .max_retry_delay = kube::kServerMaxRetryDelay,
           .put = [this](const Json& node,
                         uint64_t list) { cluster_.PutNode(ReadNode(node, address_types_), list); },
           .remove =
               [this](const Json& node) { cluster_.RemoveNode(kube::MetadataText(node, "name")); },
           .listed = [this](uint64_t list) { cluster_.RemoveNodesBefore(list); }}),
      watches_(io, api, cluster, needs.placements) {
  if (needs.scaling_objects) scaling_.emplace(io, api, cluster);
  Tick();
}

void UsageCoverage::Tick() {
  const MonoTime now = MonoNow();
  // While the API server is out of reach, no agent can be let in.
  if (!nodes_.has_listed()) started_at_ = now;
  cluster_.SetStale(!nodes_.is_current() || !watches_.pods().is_current());
  const std::vector<std::shared_ptr<Node>> nodes = cluster_.Nodes();
  NodeCounts node_counts{.pods = cluster_.CountPods(),
                         .spread = std::max<Duration>(1s, std::ssize(nodes) * kSpreadPerNode),
                         .watches = watches_.States()};
  node_counts.watches["nodes"] = nodes_.status().ok();
  if (scaling_) node_counts.watches.merge(scaling_->Update());
  size_t awaited = 0;
  for (const std::shared_ptr<Node>& node : nodes) awaited += Count(node, now, node_counts) ? 1 : 0;
  if (node_counts.failing_nodes.size() > 1) {
    absl::StrAppend(&node_counts.scrape_failure, "; ", node_counts.failing_nodes.size(),
                    " nodes fail in all");
  }
  UpdateProblem(Problem::kKubeletScrapes, node_counts.scrape_failure);
  if (!health_.is_ready && MayBeReady(awaited, node_counts, now)) {
    health_.is_ready = true;
    Log(absl::StrCat("ready, with ", node_counts.pods, " pods, ", node_counts.from_agents,
                     " nodes from their agents and ", node_counts.from_kubelets,
                     " from their kubelets"));
  }
  health_.SetNodeCounts(std::move(node_counts));
  scraper_.Tidy(now);
  if (++ticks_ % 30 == 0) {
    cluster_.Tidy();
    malloc_trim(0);  // A list of all pods, read or served, leaves much memory free.
  }
  net::RunAfter(io_, 1s, [this] { Tick(); });
}

bool UsageCoverage::Count(const std::shared_ptr<Node>& node, MonoTime now,
                          NodeCounts& node_counts) {
  node->ForgetExpired(now);
  const std::shared_ptr<const NodeObject> object = node->object();
  if (!object) return false;
  const std::optional<MonoTime> pushed_at = node->pushed_at();
  const std::optional<Reading> reading = node->Read(now);
  if (reading && reading->usage->is_scraped) {
    ++node_counts.from_kubelets;
  } else if (reading) {
    ++node_counts.from_agents;
    node_counts.oldest_push =
        std::max<Duration>(node_counts.oldest_push, now - pushed_at.value_or(now));
  } else if (object->is_ready) {
    ++node_counts.without_usage;
  }
  if (node->IsCoveredByAgent(now)) return false;

  // A new replica first waits for the agents, or each start would scrape the whole cluster.
  const bool agent_may_come =
      !health_.is_ready && now - started_at_ < node_counts.spread + kTimeToConnect;
  const absl::Status scrape = agent_may_come ? absl::OkStatus() : scraper_.Cover(node, object, now);
  const bool has_agent = pushed_at && now - *pushed_at < kAgentRestart;
  if (!object->is_ready) return false;
  if (scrape.ok() || has_agent) return !reading;
  if (node_counts.failing_nodes.empty()) {
    node_counts.scrape_failure =
        absl::StrCat("the node ", object->name, " has no agent, and ", scrape.message());
  }
  node_counts.failing_nodes.push_back(object->name);
  // Its agent may have been turned away, and be about to try again.
  return now - started_at_ < 2 * node_counts.spread + kAgentRestart;
}

bool UsageCoverage::MayBeReady(size_t awaited_nodes, const NodeCounts& node_counts,
                               MonoTime now) const {
  // A node that never gives anything must not keep the whole cluster without metrics.
  const bool has_waited = now - started_at_ > 2 * node_counts.spread + window_ + kUsageLifetime;
  return health_.knows_client_cas && nodes_.has_listed() && watches_.pods().has_listed() &&
         (!scaling_ || scaling_->has_tried()) && (awaited_nodes == 0 || has_waited);
}

}  // namespace cristat::cluster
