#include "agent/cli/top.h"

#include <cstdlib>
#include <iostream>
#include <thread>

#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/cli/agent_client.h"
#include "agent/cli/endpoints.h"
#include "agent/cli/process.h"
#include "agent/cli/sampler.h"
#include "agent/top/report.h"
#include "agent/top/terminal.h"

namespace cristat {
namespace {

using namespace std::chrono_literals;

Plan OwnPlan() {
  return *Plan::Parse({"network=1s,pressure=1s"},
                      {"io,pids,cpu-detail,memory-detail,hugetlb,peaks,reservation"});
}

// An agent, or else this process's own sampling.
class Feed {
 public:
  // Returns the first figures.
  absl::StatusOr<v1::Overview> Open(const std::string& endpoint, const NodeOptions& node_options) {
    auto agent = AgentClient::Find(endpoint);
    if (!agent.ok()) return agent.status();
    if (*agent == nullptr) {
      const std::string forbidden = endpoint == "auto" ? AgentClient::FindForbidden() : "";
      if (!forbidden.empty()) Log("passing over " + forbidden + ", which this user may not use");
      return StartSampling(node_options);
    }
    absl::StatusOr<v1::Overview> first = (*agent)->Fetch();
    if (first.ok()) {
      agent_ = *std::move(agent);
      return first;
    }
    const std::string cause = absl::StrCat((*agent)->endpoint(), ": ", first.status().message());
    if (endpoint != "auto") return absl::UnavailableError("--agent " + cause);
    Log("passing over " + cause);
    return StartSampling(node_options);
  }

  absl::StatusOr<v1::Overview> Fetch() {
    if (agent_) return agent_->Fetch();
    const std::shared_ptr<const Frame> frame = sampler_->current.AwaitOrLatest();
    if (frame->inventory->generation == 0) {
      return absl::UnavailableError(
          absl::StrCat("unix://", sampler_->node.runtime_path, " gives no list of containers"));
    }
    return MakeOverview(*frame, sampler_->facts, sampler_->store.IsStalled());
  }

  std::string origin() const {
    return agent_ ? "from " + agent_->endpoint() : "sampling by itself";
  }

 private:
  absl::StatusOr<v1::Overview> StartSampling(const NodeOptions& options) {
    absl::StatusOr<FoundNode> node = FindNode(options);
    if (!node.ok()) return node.status();
    const auto runtime_path = ChooseRuntimePath(options.runtime_endpoint, node->host);
    if (!runtime_path.ok()) return runtime_path.status();
    if (runtime_path->empty() && !node->layout_error.ok()) return node->layout_error;
    node->runtime_path = *runtime_path;
    sampler_.emplace(*std::move(node), OwnPlan());
    sampler_->tracker.Start();
    sampler_->store.AwaitComplete(MonoNow() + 5s);
    std::this_thread::sleep_for(1300ms);  // A rate takes a second reading.
    return Fetch();
  }

  std::unique_ptr<AgentClient> agent_;
  std::optional<Sampler> sampler_;
};

void Watch(Feed& feed, v1::Overview first, const top::Choice& choice) {
  const bool colour = absl::NullSafeStringView(std::getenv("NO_COLOR")).empty();
  top::Screen screen(choice, feed.origin(), colour);
  top::Terminal terminal;
  screen.Update(std::move(first), MonoNow());
  for (MonoTime next = MonoNow() + 1s;;) {
    top::Terminal::Show(screen.Draw(top::Terminal::size()));
    const auto keys = terminal.AwaitKeys(next);
    if (!keys || !std::ranges::all_of(*keys, [&](int key) { return screen.Press(key); })) return;
    if (MonoNow() < next) continue;
    absl::StatusOr<v1::Overview> overview = feed.Fetch();
    screen.Update(std::move(overview), MonoNow());
    next = std::max(next + 1s, MonoNow() + 500ms);
  }
}

}  // namespace

std::vector<std::string> SortNames() {
  std::vector<std::string> names = {"name"};
  for (const top::Column& column : top::Columns()) names.emplace_back(column.name);
  return names;
}

std::vector<std::string> FoldNames() {
  return {std::begin(top::kFoldNames), std::end(top::kFoldNames)};
}

absl::Status Top(const TopOptions& options, const NodeOptions& node_options) {
  const top::Choice choice{
      .fold = static_cast<top::Fold>(std::ranges::find(top::kFoldNames, options.fold) -
                                     std::begin(top::kFoldNames)),
      .sort = top::FindColumn(options.sort),
      .reversed = options.reverse,
      .filter = options.filter};
  const bool as_json = options.output == "json";
  const bool is_live = !options.once && !as_json && top::Terminal::Exists();
  if (is_live) top::Terminal::ReserveSignals();

  if (absl::Status status = CheckResources(Sampler::ThreadsFor(OwnPlan())); !status.ok())
    return status;
  Feed feed;
  absl::StatusOr<v1::Overview> first = feed.Open(options.agent, node_options);
  if (!first.ok()) return first.status();
  if (is_live) {
    Watch(feed, *std::move(first), choice);
  } else {
    if (first->stalled()) Log("sampling has stalled, so these figures are old");
    const top::Item node = top::Arrange(*first, choice);
    const bool by_namespace = choice.fold == top::Fold::kNamespace && !first->alone();
    std::cout << (as_json ? top::AsJson(node, by_namespace) : top::AsTable(node)) << std::flush;
    if (!std::cout) return absl::UnavailableError("cannot write to standard output");
  }
  ExitSoon();
  return absl::OkStatus();
}

}  // namespace cristat
