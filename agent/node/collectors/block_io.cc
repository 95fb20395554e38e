#include "cgroups/block_io.h"

#include <algorithm>

#include "agent/base/problems.h"
#include "agent/node/collectors/cgroup_collector.h"
#include "procfs/system.h"

namespace cristat {
namespace {

class BlockIoProbe final : public Probe<cgroups::BlockIo, BlockIo> {
 public:
  BlockIoProbe(const ProbeContext& context, const Target& target)
      : context_(context),
        is_node_(target.role == Role::kNode),
        cgroup_(context.host.layout, target.cgroup) {}

  std::optional<Reading> Read(const ReadHints<Reading>& /*hints*/) override {
    std::optional<Reading> reading = cgroup_.Read(context_.reader);
    if (is_node_ && reading) {
      UpdateProblem(Problem::kBlockIo, reading->empty() && DisksHaveWorked()
                                           ? "the disks have done I/O, but the kernel has counted "
                                             "none for any cgroup, so pods have no I/O figures"
                                           : "");
    }
    return reading;
  }

  bool AllowsSkipping(const Reading& /*reading*/) const override {
    return cgroup_.covers_descendants();
  }

  BlockIo Convert(const Reading& reading, Instant time) override {
    BlockIo all;
    for (const cgroups::DeviceIo& io : reading) {
      all.devices.push_back({.device = {io.device.major, io.device.minor},
                             .read_bytes = io.read_bytes,
                             .written_bytes = io.written_bytes,
                             .reads = io.reads,
                             .writes = io.writes,
                             .sync_bytes = io.sync_bytes,
                             .async_bytes = io.async_bytes,
                             .discarded_bytes = io.discarded_bytes,
                             .total_bytes = io.total_bytes,
                             .cost_usage_us = io.cost_usage_us,
                             .cost_wait_us = io.cost_wait_us,
                             .cost_indebt_us = io.cost_indebt_us,
                             .cost_indelay_us = io.cost_indelay_us,
                             .rate = RateOf(io, time.mono)});
    }
    before_ = reading;
    before_time_ = time.mono;
    return all;
  }

 private:
  // A device that was not listed before had done no I/O.
  std::optional<IoRate> RateOf(const cgroups::DeviceIo& io, MonoTime time) const {
    if (!before_time_ || time <= *before_time_) return std::nullopt;
    const auto before = std::ranges::find(before_, io.device, &cgroups::DeviceIo::device);
    const auto rate = [&](Count cgroups::DeviceIo::*bytes) {
      const Count growth = Remainder(io.*bytes, before == before_.end() ? 0 : (*before).*bytes);
      return static_cast<double>(growth.value_or(0)) / InSeconds(time - *before_time_);
    };
    return IoRate{rate(&cgroups::DeviceIo::read_bytes), rate(&cgroups::DeviceIo::written_bytes)};
  }

  bool DisksHaveWorked() const {
    const auto text = context_.reader.Read(context_.host.proc_root, "diskstats");
    return std::ranges::any_of(procfs::ParseDisks(text.value_or("")),
                               [](const procfs::Disk& disk) { return disk.writes.completed > 0; });
  }

  const ProbeContext& context_;
  const bool is_node_;
  cgroups::BlockIoReader cgroup_;
  Reading before_;
  std::optional<MonoTime> before_time_;
};

}  // namespace

std::unique_ptr<Collector> MakeBlockIoCollector(const LinuxContext& context) {
  return MakeCgroupCollector<BlockIoProbe>(
      context, {.table = &Frame::block_io, .skip_rule = SkipRule::kPodUnchanged});
}

}  // namespace cristat
