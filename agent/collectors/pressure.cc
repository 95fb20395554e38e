#include "cgroups/pressure.h"

#include "agent/collectors/cgroup_collector.h"

namespace cristat {
namespace {

// An average above zero goes on falling when nothing happens. `full` is never above `some`.
bool HasSettled(const std::optional<procfs::Pressure>& pressure) {
  return !pressure || pressure->some.avg10 + pressure->some.avg60 + pressure->some.avg300 == 0;
}

class PressureProbe {
 public:
  using Reading = Pressures;
  using Value = Pressures;
  static constexpr Rest kRest = Rest::kWhilePodIsStill;

  PressureProbe(const ProbeContext& context, const Target& target)
      : context_(context),
        is_node_(target.role == Role::kNode),
        cgroup_(context.host.layout, target.cgroup) {}

  std::optional<Reading> Read() {
    std::optional<Pressures> reading = cgroup_.Read(context_.reader);
    if (!is_node_) return reading;
    if (!reading) reading = ReadMachine();
    // For a whole machine the kernel leaves this one undefined, and prints zeros.
    if (reading && reading->cpu && reading->cpu->full == procfs::Stall{})
      reading->cpu->full.reset();
    return reading;
  }

  static bool MayRest(const Reading& reading) {
    return HasSettled(reading.cpu) && HasSettled(reading.memory) && HasSettled(reading.io);
  }

 private:
  std::optional<Pressures> ReadMachine() const {
    const auto read = [this](const char* name) {
      return context_.reader.Parse(context_.host.proc_root, name, procfs::ParsePressure);
    };
    const Pressures all{read("pressure/cpu"), read("pressure/memory"), read("pressure/io")};
    return all == Pressures{} ? std::nullopt : std::optional(all);
  }

  const ProbeContext& context_;
  bool is_node_;
  cgroups::PressureReader cgroup_;
};

}  // namespace

std::unique_ptr<Collector> MakePressureCollector(const CollectorContext& context) {
  return std::make_unique<CgroupCollector<PressureProbe>>(context);
}

}  // namespace cristat
