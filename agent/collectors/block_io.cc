#include "cgroups/block_io.h"

#include <algorithm>

#include "agent/base/problems.h"
#include "agent/collectors/cgroup_collector.h"
#include "procfs/system.h"

namespace cristat {
namespace {

class BlockIoProbe {
 public:
  using Reading = cgroups::BlockIo;
  using Value = BlockIo;
  static constexpr Rest kRest = Rest::kWhilePodIsStill;

  BlockIoProbe(const ProbeContext& context, const Target& target)
      : context_(context),
        is_node_(target.role == Role::kNode),
        cgroup_(context.host.layout, target.cgroup) {}

  std::optional<Reading> Read() {
    std::optional<Reading> reading = cgroup_.Read(context_.reader);
    if (is_node_ && reading) {
      UpdateProblem(Problem::kBlockIo, reading->empty() && DisksHaveWorked()
                                           ? "the disks have done I/O, but the kernel has counted "
                                             "none for any cgroup, so pods have no I/O figures"
                                           : "");
    }
    return reading;
  }

  bool MayRest(const Reading& /*reading*/) const { return cgroup_.covers_descendants(); }

 private:
  bool DisksHaveWorked() const {
    const auto text = context_.reader.Read(context_.host.proc_root, "diskstats");
    return std::ranges::any_of(procfs::ParseDisks(text.value_or("")),
                               [](const procfs::Disk& disk) { return disk.writes.completed > 0; });
  }

  const ProbeContext& context_;
  const bool is_node_;
  cgroups::BlockIoReader cgroup_;
};

}  // namespace

std::unique_ptr<Collector> MakeBlockIoCollector(const CollectorContext& context) {
  return std::make_unique<CgroupCollector<BlockIoProbe>>(context);
}

}  // namespace cristat
