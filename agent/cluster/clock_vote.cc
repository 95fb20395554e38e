#include "agent/cluster/clock_vote.h"

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "agent/base/problems.h"
#include "agent/net/io_thread.h"

namespace cristat::cluster {
namespace {

// The time in a slower reply is too uncertain.
constexpr Duration kClockTimeout = 2s;

// A smaller offset is corrected in silence, since a busy machine can cause one for a moment.
constexpr Duration kMinReportedOffset = 30s;

std::string DescribeOffset(absl::string_view whose, Duration offset) {
  if (std::chrono::abs(offset) < kMinReportedOffset) return "";
  return absl::StrCat("the clock of ", whose, " is ",
                      absl::FormatDuration(absl::FromChrono(std::chrono::abs(offset))),
                      offset > 0s ? " fast" : " slow");
}

}  // namespace

ClockVote::ClockVote(boost::asio::io_context& io, kube::ApiClient& api, Cluster& cluster)
    : io_(io), api_(api), cluster_(cluster) {
  AskApiServer();
  Tick();
}

void ClockVote::AskApiServer() {
  api_.Send(api_.Request("/version", kClockTimeout), [this](const auto& reply) {
    // The header is cut to a whole second.
    if (reply.ok() && reply->date) api_server_ = BaseOf({*reply->date + 500ms, MonoNow()});
    net::RunAfter(io_, reply.ok() ? 60s : 5s, [this] { AskApiServer(); });
  });
}

void ClockVote::Tick() {
  std::vector<std::shared_ptr<Node>> nodes = cluster_.Nodes();
  std::erase_if(nodes, [](const auto& node) { return !node->pushed_at() || !node->object(); });
  std::vector<ClockBase> votes;
  for (const std::shared_ptr<Node>& node : nodes) {
    if (const std::optional<ClockBase> base = node->clock_base()) votes.push_back(*base);
  }
  ClusterClock& clock = cluster_.clock;
  clock.Vote(std::move(votes), api_server_, Instant::Now());

  std::string problem = DescribeOffset("the API server", clock.ApiServerOffset());
  for (const std::shared_ptr<Node>& node : nodes) {
    const Duration offset = clock.OffsetOf(*node);
    const std::shared_ptr<const NodeObject> object = offset != 0s ? node->object() : nullptr;
    if (object && problem.empty()) problem = DescribeOffset("the node " + object->name, offset);
  }
  UpdateProblem(Problem::kClock,
                problem.empty() ? DescribeOffset("this replica", clock.OwnOffset()) : problem);
  net::RunAfter(io_, 1s, [this] { Tick(); });
}

}  // namespace cristat::cluster
