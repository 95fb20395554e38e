#include "cgroups/block_io.h"

#include "agent/collectors/cgroup_collector.h"

namespace cristat {
namespace {

class BlockIoProbe {
 public:
  using Reading = cgroups::BlockIo;
  using Value = BlockIo;
  static constexpr Rest kRest = Rest::kWhilePodIsStill;

  BlockIoProbe(const ProbeContext& context, const Target& target)
      : reader_(context.reader), cgroup_(context.host.layout, target.cgroup) {}

  std::optional<Reading> Read() { return cgroup_.Read(reader_); }

  bool MayRest(const Reading& /*reading*/) const { return cgroup_.covers_descendants(); }

 private:
  procfs::FileReader& reader_;
  cgroups::BlockIoReader cgroup_;
};

}  // namespace

std::unique_ptr<Collector> MakeBlockIoCollector(const CollectorContext& context) {
  return std::make_unique<CgroupCollector<BlockIoProbe>>(context);
}

}  // namespace cristat
