#include "agent/node/top_sampler.h"

#include <thread>

#include "agent/node/find_runtime.h"
#include "agent/node/sampler.h"

namespace cristat {
namespace {

// Reads only what `top` shows, and all of that each second.
Plan TopPlan() {
  return *Plan::Parse(AllSubsystems(), {"network=1s,pressure=1s,io=1s"},
                      {"cpu-detail,memory-detail,hugetlb,reservation"});
}

}  // namespace

size_t TopSamplerThreads() { return Sampler::ThreadsFor(TopPlan()); }

absl::StatusOr<std::unique_ptr<MomentSource>> StartTopSampler(const NodeOptions& options) {
  absl::StatusOr<FoundNode> node = FindNode(options);
  if (!node.ok()) return node.status();
  const auto runtime_path = ChooseRuntimePath(options.runtime_endpoint, node->host);
  if (!runtime_path.ok()) return runtime_path.status();
  if (runtime_path->empty() && !node->layout_error.ok()) return node->layout_error;
  node->runtime_path = *runtime_path;
  auto sampler = std::make_unique<Sampler>(*std::move(node), TopPlan());
  sampler->Start();
  sampler->store().AwaitComplete(MonoNow() + 5s);
  std::this_thread::sleep_for(1300ms);  // A rate takes a second reading.
  return sampler;
}

}  // namespace cristat
