#include "cgroups/pressure.h"

#include "agent/model/counter_window.h"
#include "agent/node/collectors/cgroup_collector.h"

namespace cristat {
namespace {

// An average above zero goes on falling when nothing happens. `full` is never above `some`.
bool HasSettled(const std::optional<procfs::Pressure>& pressure) {
  return !pressure || pressure->some.avg10 + pressure->some.avg60 + pressure->some.avg300 == 0;
}

// Most cgroups that wait for a CPU never wait for memory or I/O, as their pod's files show.
cgroups::Pressures StillHolding(const ReadHints<cgroups::Pressures>& hints) {
  cgroups::Pressures known;
  if (hints.pod_before == nullptr) return known;
  for (const auto resource : {&cgroups::Pressures::memory, &cgroups::Pressures::io}) {
    const std::optional<procfs::Pressure>& of_pod = hints.pod_now->*resource;
    if (of_pod && of_pod == hints.pod_before->*resource && HasSettled(hints.last->*resource)) {
      known.*resource = hints.last->*resource;
    }
  }
  return known;
}

Stall ToStall(const procfs::Stall& stall) {
  return {stall.total_ns, stall.avg10, stall.avg60, stall.avg300};
}

std::optional<Pressure> ToPressure(const std::optional<procfs::Pressure>& pressure) {
  if (!pressure) return std::nullopt;
  return Pressure{ToStall(pressure->some),
                  pressure->full ? std::optional(ToStall(*pressure->full)) : std::nullopt};
}

class PressureProbe final : public Probe<cgroups::Pressures, Pressures> {
 public:
  PressureProbe(const ProbeContext& context, const Target& target)
      : context_(context),
        is_node_(target.role == Role::kNode),
        cgroup_(context.host.layout, target.cgroup) {}

  std::optional<Reading> Read(const ReadHints<Reading>& hints) override {
    const Reading known = StillHolding(hints);
    std::optional<Reading> reading = cgroup_.Read(context_.reader, known);
    if (reading == known) return std::nullopt;  // No file could be read.
    if (!is_node_) return reading;
    if (!reading) reading = ReadMachine();
    // For a whole machine the kernel leaves CPU `full` undefined, and prints zeros.
    if (reading && reading->cpu && reading->cpu->full == procfs::Stall{})
      reading->cpu->full.reset();
    return reading;
  }

  bool AllowsSkipping(const Reading& reading) const override {
    return HasSettled(reading.cpu) && HasSettled(reading.memory) && HasSettled(reading.io);
  }

  Pressures Convert(const Reading& reading, Instant instant) override {
    constexpr Duration kWindow = 10s;
    Pressures all{ToPressure(reading.cpu), ToPressure(reading.memory), ToPressure(reading.io)};
    const auto total = [](const std::optional<Pressure>& pressure) {
      return pressure ? static_cast<double>(pressure->some.total_ns) : NAN;
    };
    stalls_.Add(instant.mono, {total(all.cpu), total(all.memory), total(all.io)}, kWindow,
                context_.period / 2);
    // Sweeps come early and late, so nine tenths of the window count as all of it. Until that much
    // has been sampled, the kernel's decaying average stands in.
    const MonoTime window_ago = stalls_.last_time() - kWindow * 9 / 10;
    const MonoTime since = stalls_.LastReadBy(window_ago);
    const auto rises_ns = stalls_.Rise(since, stalls_.last_time());
    const auto span_ns = static_cast<double>((stalls_.last_time() - since).count());
    for (size_t i = 0; std::optional<Pressure> * pressure : {&all.cpu, &all.memory, &all.io}) {
      const double rise_ns = rises_ns[i++];
      if (!*pressure) continue;
      (*pressure)->ratio =
          since <= window_ago ? std::min(rise_ns / span_ns, 1.0) : (*pressure)->some.avg10 / 100;
    }
    return all;
  }

 private:
  std::optional<Reading> ReadMachine() const {
    const auto read = [this](const char* name) {
      return context_.reader.Parse(context_.host.proc_root, name, procfs::ParsePressure);
    };
    const Reading all{read("pressure/cpu"), read("pressure/memory"), read("pressure/io")};
    return all == Reading{} ? std::nullopt : std::optional(all);
  }

  const ProbeContext& context_;
  bool is_node_;
  cgroups::PressureReader cgroup_;
  CounterWindow<3> stalls_;  // The `some` totals of CPU, memory and I/O.
};

}  // namespace

std::unique_ptr<Collector> MakePressureCollector(const LinuxContext& context) {
  return MakeCgroupCollector<PressureProbe>(
      context, {.table = &Frame::pressure, .skip_rule = SkipRule::kPodUnchanged});
}

}  // namespace cristat
