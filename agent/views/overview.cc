#include "agent/views/overview.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/base/text.h"
#include "agent/base/version.h"
#include "agent/model/derived.h"
#include "cgroups/cpu.h"

namespace cristat {
namespace {

using Entry = v1::Overview::Entry;

// Kubelet turns a request into shares, and gives a container without one the lowest there are.
std::optional<double> RequestOf(const Container& container, const cgroups::CpuLimits& limits) {
  constexpr uint64_t kLowestShares = 2;
  if (container.cpu_shares == 0) return std::nullopt;
  // A weight is too coarse to go back from. It shows only whether the first shares still hold.
  if (limits.weight && !cgroups::IsWeightOf(container.cpu_shares, *limits.weight)) {
    return std::nullopt;
  }
  const uint64_t shares = limits.weight ? container.cpu_shares : limits.shares.value_or(0);
  if (shares <= kLowestShares) return std::nullopt;
  return std::ceil(static_cast<double>(shares) * 1000 / 1024) / 1000;
}

void AddProblems(const std::vector<SubsystemHealth>& subsystems, v1::Overview& overview) {
  // What has mended itself stays on show for a while, because nobody was looking at that moment.
  constexpr Duration kMemory = std::chrono::minutes(5);
  const MonoTime now = MonoNow();
  const auto add = [&](absl::string_view kind, const std::string& detail,
                       absl::string_view advice) {
    v1::Overview::Problem& problem = *overview.add_problems();
    problem.set_kind(std::string{kind});
    problem.set_detail(detail);
    problem.set_advice(std::string{advice});
    return &problem;
  };
  for (const ProblemState& state : AllProblems()) {
    if (state.is_present) {
      add(state.kind.name, state.detail, state.kind.advice)
          ->set_is_failure(state.kind.severity == ProblemKind::kFailure);
    } else if (state.reported_at && now - *state.reported_at < kMemory) {
      add(state.kind.name, "it is over now, but " + state.detail, state.kind.advice);
    }
  }
  for (const SubsystemHealth& subsystem : subsystems) {
    if (subsystem.is_stuck) {
      add("sampling", subsystem.name + " is stuck, so its figures are growing old",
          "Look for a disk or a mount that hangs.");
    } else if (subsystem.errors > 0 && now - subsystem.fault_at < kRecoveryTime) {
      add("sampling", absl::StrCat(subsystem.name, ": ", subsystem.fault),
          "The figures that depend on it are old or missing.");
    }
  }
}

class Builder {
 public:
  explicit Builder(const Frame& frame) : frame_(frame), oom_kills_(frame.FindOfNode<OomKills>()) {}

  void FillNode(Entry& entry, bool alone) const {
    std::vector<const v1::Figures*> children;
    for (const Pod& pod : frame_.inventory->pods) {
      if (!pod.shown || frame_.HasVanished(pod.sandbox->pod)) continue;
      Entry& child = *entry.add_children();
      FillPod(child, pod, alone);
      children.push_back(&child.figures());
    }
    const v1::Figures parts = Total(children);
    if (frame_.inventory->groups.empty()) return;
    v1::Figures& figures = *entry.mutable_figures();
    FillUsage(figures, frame_.inventory->node());
    FillNetwork(figures, frame_.inventory->node());
    if (parts.has_cpu_request_cores()) figures.set_cpu_request_cores(parts.cpu_request_cores());
    FillOomKills(figures, [](const OomKills::Entry&) { return true; });
    if (const Machine* machine = frame_.FindOfNode<Machine>(); machine && machine->cpus) {
      figures.set_cpu_limit_cores(static_cast<double>(*machine->cpus));
    }
    if (const Filesystems* disks = frame_.FindOfNode<Filesystems>(); disks && disks->kubelet) {
      figures.set_disk_bytes(disks->kubelet->used);
      figures.set_disk_limit_bytes(disks->kubelet->capacity);
    }
  }

 private:
  void FillPod(Entry& entry, const Pod& pod, bool alone) const {
    const Sandbox& sandbox = *pod.sandbox;
    entry.set_namespace_name(sandbox.namespace_name);
    entry.set_name(sandbox.name);
    entry.set_id(sandbox.id);
    std::vector<const v1::Figures*> children;
    for (const Container* container : pod.running) {
      if (frame_.HasVanished(container->target)) continue;
      Entry& child = *entry.add_children();
      FillContainer(child, sandbox, *container);
      children.push_back(&child.figures());
    }
    const v1::Figures parts = Total(children);
    v1::Figures& figures = *entry.mutable_figures();
    if (alone && !entry.children().empty()) {  // The cgroup is its own only container.
      figures = entry.children(0).figures();
      return entry.clear_children();
    }
    FillUsage(figures, sandbox.pod);
    if (parts.has_cpu_request_cores()) figures.set_cpu_request_cores(parts.cpu_request_cores());
    if (parts.has_throttled_ratio()) {
      figures.set_throttled_ratio(std::max(figures.throttled_ratio(), parts.throttled_ratio()));
    }
    if (!sandbox.host_network) FillNetwork(figures, sandbox.pod);
    figures.set_host_network(sandbox.host_network);
    if (const auto storage = EphemeralStorage(frame_, pod)) figures.set_disk_bytes(storage->bytes);
    FillOomKills(figures, [&](const OomKills::Entry& kills) { return IsOf(kills, sandbox); });
  }

  void FillContainer(Entry& entry, const Sandbox& sandbox, const Container& container) const {
    entry.set_name(container.name);
    entry.set_id(container.id);
    v1::Figures& figures = *entry.mutable_figures();
    FillUsage(figures, container.target);
    if (const Cpu* cpu = frame_.Find<Cpu>(container.target)) {
      if (const auto cores = RequestOf(container, cpu->limits))
        figures.set_cpu_request_cores(*cores);
    }
    if (const auto storage = ContainerStorage(frame_, container)) {
      figures.set_disk_bytes(storage->bytes);
    }
    FillOomKills(figures, [&](const OomKills::Entry& kills) {
      return IsOf(kills, sandbox) && kills.container == container.name;
    });
  }

  void FillUsage(v1::Figures& figures, const Target& target) const {
    if (const Sample<Cpu>* cpu = frame_.Find<Cpu>(target)) {
      figures.set_cpu_time(cpu->time);
      figures.set_cpu_usage_ns(cpu->usage_ns);
      if (cpu->nano_cores) figures.set_cpu_cores(static_cast<double>(*cpu->nano_cores) / 1e9);
      if (cpu->limits.HasQuota() && cpu->limits.period_us > 0U) {
        figures.set_cpu_limit_cores(static_cast<double>(*cpu->limits.quota_us) /
                                    static_cast<double>(*cpu->limits.period_us));
        if (cpu->throttled_ratio) figures.set_throttled_ratio(*cpu->throttled_ratio);
      }
    }
    if (const Sample<Memory>* memory = frame_.Find<Memory>(target)) {
      figures.set_memory_time(memory->time);
      if (const Count bytes = memory->WorkingSet()) figures.set_working_set_bytes(*bytes);
      if (const Count limit = memory->limits.limit; limit && limit != kUnlimited) {
        figures.set_memory_limit_bytes(*limit);
      }
    }
    if (const Pressures* waits = frame_.Find<Pressures>(target)) {
      if (waits->cpu) figures.set_cpu_pressure_ratio(waits->cpu->some.avg10 / 100);
      if (waits->memory) figures.set_memory_pressure_ratio(waits->memory->some.avg10 / 100);
      if (waits->io) figures.set_io_pressure_ratio(waits->io->some.avg10 / 100);
    }
  }

  void FillNetwork(v1::Figures& figures, const Target& target) const {
    if (const Network* network = frame_.Find<Network>(target); network && network->rate) {
      figures.set_received_bytes_per_second(network->rate->received);
      figures.set_sent_bytes_per_second(network->rate->sent);
    }
  }

  static bool IsOf(const OomKills::Entry& kills, const Sandbox& sandbox) {
    return kills.pod == sandbox.name && kills.namespace_name == sandbox.namespace_name;
  }

  template <typename Predicate>
  void FillOomKills(v1::Figures& figures, Predicate counts) const {
    if (oom_kills_ == nullptr) return;
    uint64_t total = 0;
    for (const OomKills::Entry& kills : oom_kills_->entries)
      total += counts(kills) ? kills.count : 0;
    if (total > 0 || figures.has_memory_time()) figures.set_oom_kills(total);
  }

  const Frame& frame_;
  const OomKills* oom_kills_;
};

}  // namespace

v1::Overview MakeOverview(const Frame& frame, const AgentFacts& agent, bool stalled,
                          const std::vector<SubsystemHealth>& subsystems) {
  v1::Overview overview;
  overview.set_version(kVersion);
  overview.set_alone(agent.alone);
  overview.set_runtime_socket(agent.runtime_socket);
  overview.set_stalled(stalled);
  overview.set_descriptor_limit(agent.descriptor_limit);
  overview.mutable_node()->set_name(ValidUtf8(agent.node_name));
  Builder(frame).FillNode(*overview.mutable_node(), agent.alone);
  AddProblems(subsystems, overview);
  return overview;
}

v1::Figures Total(const std::vector<const v1::Figures*>& parts) {
  using v1::Figures;
  std::vector<const Figures*> with_own_network = parts;
  std::erase_if(with_own_network, [](const Figures* part) { return part->host_network(); });
  Figures total;
#define CRISTAT_SUM(field, of)                                                       \
  if (std::ranges::all_of(of, &Figures::has_##field)) {                              \
    for (const Figures* part : of) total.set_##field(total.field() + part->field()); \
  }
#define CRISTAT_WORST(field)                                                            \
  for (const Figures* part : parts) {                                                   \
    if (part->has_##field()) total.set_##field(std::max(total.field(), part->field())); \
  }
  CRISTAT_SUM(cpu_cores, parts)
  CRISTAT_SUM(cpu_limit_cores, parts)
  CRISTAT_SUM(working_set_bytes, parts)
  CRISTAT_SUM(memory_limit_bytes, parts)
  CRISTAT_SUM(disk_bytes, parts)
  CRISTAT_SUM(oom_kills, parts)
  CRISTAT_SUM(received_bytes_per_second, with_own_network)
  CRISTAT_SUM(sent_bytes_per_second, with_own_network)
  CRISTAT_WORST(throttled_ratio)
  CRISTAT_WORST(cpu_pressure_ratio)
  CRISTAT_WORST(memory_pressure_ratio)
  CRISTAT_WORST(io_pressure_ratio)
#undef CRISTAT_SUM
#undef CRISTAT_WORST
  // A part without a request asks for nothing.
  for (const Figures* part : parts) {
    if (!part->has_cpu_request_cores()) continue;
    total.set_cpu_request_cores(total.cpu_request_cores() + part->cpu_request_cores());
  }
  return total;
}

}  // namespace cristat
