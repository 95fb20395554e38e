#include "agent/cluster/health.h"

#include "absl/strings/str_cat.h"
#include "agent/base/problems.h"
#include "agent/base/prometheus_writer.h"
#include "agent/base/text.h"
#include "agent/base/version.h"

namespace cristat::cluster {
namespace {

class MetricsPage {
 public:
  explicit MetricsPage(std::string& text) : out_(text) {}

  // A family whose name ends in _total is a counter.
  MetricsPage& Family(const std::string& name, absl::string_view help) {
    name_ = name.starts_with("process_") ? name : "cristat_apiserver_" + name;
    out_.Header(name_, name_.ends_with("_total"), help);
    return *this;
  }

  MetricsPage& Add(auto value, absl::string_view label = "", absl::string_view label_value = "") {
    out_.BeginSample(name_);
    if (!label.empty()) out_.Label(label, ValidUtf8(label_value));
    out_.EndSample(static_cast<double>(value));
    return *this;
  }

 private:
  PrometheusWriter out_;
  std::string name_;
};

void WritePastMetrics(const ServerHealth& health, MetricsPage& page) {
  page.Family("held_backups", "Live nodes whose backup it holds, in case they leave.")
      .Add(health.held_backups.load());
  page.Family("held_backup_bytes", "The memory that those take.")
      .Add(health.held_backup_bytes.load());
  page.Family("backup_pulls_total", "Times that it has asked an agent for its backup.")
      .Add(health.backup_pulls.load(), "outcome", "success")
      .Add(health.failed_backup_pulls.load(), "outcome", "failure");
  page.Family("store_bytes", "The size of the objects that keep the past of departed nodes.")
      .Add(health.store_bytes.load());
  page.Family("store_writes_total", "Its writes to those objects.")
      .Add(health.store_writes.load(), "outcome", "success")
      .Add(health.failed_store_writes.load(), "outcome", "failure");
  page.Family("archive_written_bytes_total", "What it has written to the archive's volume.")
      .Add(health.archive_bytes.load());
  page.Family("archive_failed_writes_total", "Files that it could not write there.")
      .Add(health.failed_archive_writes.load());
  page.Family("problem", "Is 1 while this kind of problem is present. The log explains it.");
  const std::vector<ProblemState> problems = AllProblems();
  for (const Problem problem :
       {Problem::kStore, Problem::kArchive, Problem::kClock, Problem::kFalseClaims}) {
    const ProblemState& state = problems[static_cast<size_t>(problem)];
    page.Add(state.is_present, "kind", state.kind.name);
  }
}

}  // namespace

NodeCounts ServerHealth::node_counts() const {
  const MutexLock lock(mutex_);
  return node_counts_;
}

void ServerHealth::SetNodeCounts(NodeCounts node_counts) {
  const MutexLock lock(mutex_);
  node_counts_ = std::move(node_counts);
}

void ServerHealth::CountRequest(unsigned status, Duration took) {
  const MutexLock lock(mutex_);
  ++requests_[status];
  request_time_ += took;
}

void ServerHealth::CountQuery(unsigned status) {
  const MutexLock lock(mutex_);
  ++queries_[status];
}

void ServerHealth::WriteMetrics(const OwnUsage& own, std::string& text) const {
  const MutexLock lock(mutex_);
  MetricsPage page(text);
  page.Family("build_info", "Is always 1.").Add(1, "version", kVersion);
  page.Family("ready", "Is 1 once it has had time to hear of every node.").Add(is_ready.load());
  page.Family("nodes", "Nodes by the source of their usage. Only ready nodes count as having none.")
      .Add(node_counts_.from_agents, "source", "agent")
      .Add(node_counts_.from_kubelets, "source", "kubelet")
      .Add(node_counts_.without_usage, "source", "none");
  page.Family("pods", "Running pods that it knows of.").Add(node_counts_.pods);
  page.Family("oldest_push_age_seconds", "The longest silence of an agent whose usage is served.")
      .Add(InSeconds(node_counts_.oldest_push));
  page.Family("agent_streams", "Agents that are connected.").Add(streams.load());
  page.Family("reports_total", "Reports that it has taken from agents.").Add(reports.load());
  page.Family("refused_streams_total", "Streams that it has ended for their token or a report.")
      .Add(refused_streams.load());
  page.Family("kubelet_scrapes_total", "Scrapes of the nodes that have no agent.")
      .Add(scrapes.load(), "outcome", "success")
      .Add(failed_scrapes.load(), "outcome", "failure");
  page.Family("kubelet_scrape_failing", "Is 1 for a ready node with no agent whose scrape fails.");
  for (const std::string& node : node_counts_.failing_nodes) page.Add(1, "node", node);
  page.Family("watch_up", "Is 1 while it can follow these objects of the API server.");
  for (const auto& [name, works] : node_counts_.watches) page.Add(works, "resource", name);
  page.Family("requests_total", "Authorised requests to the metrics APIs, by their status.");
  for (const auto& [status, count] : requests_) page.Add(count, "code", absl::StrCat(status));
  page.Family("request_seconds_total", "The time that they took, with that of authorisation.")
      .Add(InSeconds(request_time_));
  page.Family("queries_total", "Authorised requests to cristat.io, by their status.");
  for (const auto& [status, count] : queries_) page.Add(count, "code", absl::StrCat(status));
  page.Family("prioritized_pods_total", "Pods for which it has scored nodes for a scheduler.")
      .Add(prioritized_pods.load());
  WritePastMetrics(*this, page);
  if (own.cpu_ns) {
    page.Family("process_cpu_seconds_total", "The CPU time that it has used.")
        .Add(static_cast<double>(*own.cpu_ns) / 1e9);
  }
  if (own.resident_bytes) {
    page.Family("process_resident_memory_bytes", "Its resident memory.").Add(*own.resident_bytes);
  }
}

}  // namespace cristat::cluster
