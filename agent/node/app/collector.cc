#include "agent/node/app/collector.h"

#include <optional>
#include <system_error>

#include "agent/node/app/scraper.h"

namespace cristat::app {
namespace {

// The runtime has only the annotations that the pod began with.
AppAnnotations AnnotationsOf(const Sandbox& sandbox, const Inputs& inputs) {
  if (const PodSpec* spec = inputs.pod_specs ? inputs.pod_specs->Find(sandbox) : nullptr) {
    return spec->app;
  }
  return AppAnnotations::Read(
      [&](const char* key) { return std::string{LabelValue(sandbox.annotations, key)}; });
}

std::optional<ScrapedPod> AsScraped(const Pod& pod, const Inputs& inputs) {
  const Sandbox& sandbox = *pod.sandbox;
  if (!pod.shown || !sandbox.described) return std::nullopt;
  const AppAnnotations annotations = AnnotationsOf(sandbox, inputs);
  if (annotations.metrics.empty()) return std::nullopt;
  absl::StatusOr<AppTarget> target = AppTarget::Parse(annotations, sandbox.host_network);
  if (!target.ok()) return std::nullopt;  // The server tells the user why.
  ScrapedPod scraped{sandbox.pod.key, sandbox.ip, *std::move(target), 0, sandbox.created_at};
  // A pod keeps its address while a container runs, and afterwards another may get that. A cgroup
  // shows the end even if the runtime has stopped answering.
  for (const Container* container : pod.running) {
    const Sample<Cpu>* cpu = inputs.cpu.FindLast(container->target.key);
    if (cpu != nullptr && cpu->vanished) continue;
    scraped.newest_container = std::max(scraped.newest_container, container->target.key.serial);
    scraped.started_at = std::max(scraped.started_at, container->created_at);
  }
  return scraped;
}

class AppCollector final : public Collector {
 public:
  explicit AppCollector(const CollectorContext& context) : context_(context) {}

  Outcome Collect(const Inputs& inputs, Scope scope) override {
    std::vector<ScrapedPod> pods;
    for (const Pod& pod : inputs.inventory->pods) {
      if (auto scraped = AsScraped(pod, inputs)) pods.push_back(*std::move(scraped));
    }
    Outcome outcome;
    if (!std::exchange(had_pods_, !pods.empty()) && pods.empty()) return outcome;
    try {
      if (!scraper_) scraper_.emplace(context_.publisher, context_.period);
    } catch (const std::system_error& error) {
      outcome.faults.Add("starting a thread", error.what());
      return outcome;
    }
    scraper_->Update(std::move(pods), scope == Scope::kAll, inputs.window);
    return outcome;
  }

 private:
  const CollectorContext context_;
  bool had_pods_ = false;
  std::optional<Scraper> scraper_;
};

}  // namespace

std::unique_ptr<Collector> MakeCollector(const CollectorContext& context) {
  return std::make_unique<AppCollector>(context);
}

}  // namespace cristat::app
