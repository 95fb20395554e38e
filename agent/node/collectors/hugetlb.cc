#include "cgroups/hugetlb.h"

#include "agent/node/collectors/cgroup_collector.h"

namespace cristat {
namespace {

class HugetlbProbe final : public Probe<cgroups::Hugetlb, Hugetlb> {
 public:
  HugetlbProbe(const ProbeContext& context, const Target& target)
      : reader_(context.reader), cgroup_(context.host.layout, target.cgroup) {}

  std::optional<Reading> Read(const ReadHints<Reading>& /*hints*/) override {
    return cgroup_.Read(reader_);
  }

  Hugetlb Convert(const Reading& reading, Instant /*time*/) override {
    Hugetlb hugetlb;
    for (const cgroups::HugePages& pages : reading) {
      hugetlb.page_sizes.push_back({.page_size = pages.page_size,
                                    .usage = pages.usage,
                                    .limit = pages.limit,
                                    .limit_hits = pages.limit_hits});
    }
    return hugetlb;
  }

 private:
  procfs::FileReader& reader_;
  cgroups::HugetlbReader cgroup_;
};

}  // namespace

std::unique_ptr<Collector> MakeHugetlbCollector(const LinuxContext& context) {
  return MakeCgroupCollector<HugetlbProbe>(
      context, {.table = &Frame::hugetlb, .skip_rule = SkipRule::kPodUnchangedAndIdle});
}

}  // namespace cristat
