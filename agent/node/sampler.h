#pragma once

#include <memory>
#include <span>

#include "agent/cri/client.h"
#include "agent/model/moment_source.h"
#include "agent/node/bpf/readers.h"
#include "agent/node/find_node.h"
#include "agent/node/sampling/current_frame.h"
#include "agent/node/sampling/scheduler.h"
#include "procfs/descriptor.h"

namespace cristat {

// Lists the subsystems of Linux and of the runtime, for Plan::Parse.
std::span<const Subsystem> AllSubsystems();

// Samples this node in this process, on threads of its own. The one place that wires the
// collectors, the runtime and the tracker together, for `serve`, `top` and `check` alike.
class Sampler final : public MomentSource {
 public:
  // Raises the process's limit on file descriptors as far as it may. `bpf` must outlive it.
  Sampler(FoundNode node, const Plan& plan, const bpf::Readers& bpf = bpf::Readers::None());
  ~Sampler() override;

  // Each collector has a thread, and so have the tracker and statfs.
  static size_t ThreadsFor(const Plan& plan) { return plan.subsystems.size() + 2; }

  void Start() { tracker_.Start(); }

  absl::StatusOr<Snapshot> FetchPresent() override;

  const FoundNode& node() const { return node_; }
  const AgentStatus& agent() const { return agent_; }
  const CurrentFrame& current() const { return current_; }
  Store& store() { return store_; }
  const Store& store() const { return store_; }
  runtime::Client* runtime() const { return runtime_.get(); }  // Null without a runtime.

  // The CRI server calls these, to bring the next sweep or the next inventory forward.
  void NoteStatsCall();
  void NoteContainersChanged() { tracker_.NoteChange(); }

  void LogStalls() { scheduler_.LogStalls(); }

 private:
  std::unique_ptr<Collector> MakeCollector(const Subsystem& subsystem,
                                           const CollectorContext& context);
  Tracker::Sources MakeSources() const;

  const FoundNode node_;
  const bpf::Readers& bpf_;
  const AgentStatus agent_;
  Store store_;
  procfs::DescriptorBudget budget_;
  const std::unique_ptr<runtime::Client> runtime_;
  Scheduler scheduler_;
  Tracker tracker_;
  const CurrentFrame current_{tracker_, store_};
};

// The sampling that `top` does in its own process where no agent runs. Returns once the first rates
// are known, after about a second and a half.
absl::StatusOr<std::unique_ptr<MomentSource>> StartTopSampler(const NodeOptions& options);
size_t TopSamplerThreads();

}  // namespace cristat
