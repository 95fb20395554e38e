#include "agent/node/collectors/cgroup_collector.h"
#include "cgroups/cpu.h"

namespace cristat {
namespace {

class CpuModesProbe final : public Probe<cgroups::CpuModes, CpuModes> {
 public:
  CpuModesProbe(const ProbeContext& context, const Target& target)
      : reader_(context.reader), cgroup_(context.host.layout, target.cgroup) {}

  std::optional<Reading> Read(const ReadHints<Reading>& /*hints*/) override {
    return cgroup_.ReadModes(reader_);
  }

  CpuModes Convert(const Reading& reading, Instant /*time*/) override {
    return {.user_ns = reading.user_ns, .system_ns = reading.system_ns};
  }

 private:
  procfs::FileReader& reader_;
  cgroups::CpuReader cgroup_;
};

}  // namespace

std::unique_ptr<Collector> MakeCpuModesCollector(const LinuxContext& context) {
  return MakeCgroupCollector<CpuModesProbe>(
      context, {.table = &Frame::cpu_modes, .skip_rule = SkipRule::kIdle});
}

}  // namespace cristat
