#include "agent/collectors/cgroup_collector.h"
#include "cgroups/memory.h"

namespace cristat {
namespace {

class MemoryDetailProbe final : public Probe<cgroups::MemoryDetail, MemoryDetail> {
 public:
  MemoryDetailProbe(const ProbeContext& context, const Target& target)
      : reader_(context.reader), cgroup_(context.host.layout, target.cgroup) {}

  std::optional<Reading> Read() override { return cgroup_.ReadDetail(reader_); }

  MemoryDetail Convert(const Reading& reading, MonoTime /*time*/) override {
    return {.peak = reading.peak,
            .kernel = reading.kernel,
            .limit_hits = reading.limit_hits,
            .own_oom_kills = reading.own_oom_kills};
  }

 private:
  procfs::FileReader& reader_;
  cgroups::MemoryReader cgroup_;
};

}  // namespace

std::unique_ptr<Collector> MakeMemoryDetailCollector(const LinuxContext& context) {
  return MakeCgroupCollector<MemoryDetailProbe>(
      context, {.table = &Frame::memory_detail, .skip_rule = SkipRule::kPodUnchangedAndIdle});
}

}  // namespace cristat
