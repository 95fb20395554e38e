#include "cgroups/hugetlb.h"

#include "agent/collectors/cgroup_collector.h"

namespace cristat {
namespace {

class HugetlbProbe {
 public:
  using Reading = cgroups::Hugetlb;
  using Value = Hugetlb;
  static constexpr Rest kRest = Rest::kWhileIdleAndPodIsStill;

  HugetlbProbe(const ProbeContext& context, const Target& target)
      : reader_(context.reader), cgroup_(context.host.layout, target.cgroup) {}

  std::optional<Reading> Read() { return cgroup_.Read(reader_); }

 private:
  procfs::FileReader& reader_;
  cgroups::HugetlbReader cgroup_;
};

}  // namespace

std::unique_ptr<Collector> MakeHugetlbCollector(const CollectorContext& context) {
  return std::make_unique<CgroupCollector<HugetlbProbe>>(context);
}

}  // namespace cristat
