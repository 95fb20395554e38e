#include "cgroups/pressure.h"

#include "agent/collectors/cgroup_collector.h"

namespace cristat {
namespace {

// An average above zero goes on falling when nothing happens. `full` is never above `some`.
bool HasSettled(const std::optional<procfs::Pressure>& pressure) {
  return !pressure || pressure->some.avg10 + pressure->some.avg60 + pressure->some.avg300 == 0;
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

  std::optional<Reading> Read() override {
    std::optional<Reading> reading = cgroup_.Read(context_.reader);
    if (!is_node_) return reading;
    if (!reading) reading = ReadMachine();
    // For a whole machine the kernel leaves this one undefined, and prints zeros.
    if (reading && reading->cpu && reading->cpu->full == procfs::Stall{})
      reading->cpu->full.reset();
    return reading;
  }

  bool AllowsSkipping(const Reading& reading) const override {
    return HasSettled(reading.cpu) && HasSettled(reading.memory) && HasSettled(reading.io);
  }

  Pressures Convert(const Reading& reading, MonoTime /*time*/) override {
    return {ToPressure(reading.cpu), ToPressure(reading.memory), ToPressure(reading.io)};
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
};

}  // namespace

std::unique_ptr<Collector> MakePressureCollector(const LinuxContext& context) {
  return MakeCgroupCollector<PressureProbe>(
      context, {.table = &Frame::pressure, .skip_rule = SkipRule::kPodUnchanged});
}

}  // namespace cristat
