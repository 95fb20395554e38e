#include "agent/cli/sampler.h"

#include "absl/strings/strip.h"
#include "agent/cli/process.h"

namespace cristat {
namespace {

int64_t DescriptorsForSampling(uint64_t limit) {
  constexpr int64_t kForConnectionsAndWalks = 768;
  constexpr int64_t kBareMinimum = 64;
  const auto most = static_cast<int64_t>(limit);
  return std::max({most - kForConnectionsAndWalks, (most - kBareMinimum) / 4, int64_t{0}});
}

}  // namespace

Sampler::Sampler(FoundNode found, const Plan& plan)
    : node(std::move(found)),
      facts{node.name, node.runtime_path.empty(), RaiseDescriptorLimit(),
            std::string{absl::StripPrefix(node.runtime_path, node.host.root)}},
      budget(DescriptorsForSampling(facts.descriptor_limit)),
      runtime(facts.alone ? nullptr : std::make_unique<runtime::Client>(node.runtime_path)),
      scheduler(plan, {node.host, store, budget, runtime.get()}),
      tracker(node.host, runtime.get(), node.system_cgroups, store,
              [this] { scheduler.InventoryChanged(); }) {}

Sampler::~Sampler() {
  if (runtime) runtime->Close();
}

}  // namespace cristat
