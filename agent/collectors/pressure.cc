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
    const std::optional<Pressures> own = cgroup_.Read(context_.reader);
    if (own || !is_node_) return own;
    const auto machine = [this](const char* name) {
      return context_.reader.Parse(context_.host.proc_root, name, procfs::ParsePressure);
    };
    const Pressures all{machine("pressure/cpu"), machine("pressure/memory"),
                        machine("pressure/io")};
    return all == Pressures{} ? std::nullopt : std::optional(all);
  }

  static bool MayRest(const Reading& reading) {
    return HasSettled(reading.cpu) && HasSettled(reading.memory) && HasSettled(reading.io);
  }

 private:
  const ProbeContext& context_;
  bool is_node_;
  cgroups::PressureReader cgroup_;
};

}  // namespace

std::unique_ptr<Collector> MakePressureCollector(const CollectorContext& context) {
  return std::make_unique<CgroupCollector<PressureProbe>>(context);
}

}  // namespace cristat
