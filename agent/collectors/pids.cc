#include "cgroups/pids.h"

#include "agent/collectors/cgroup_collector.h"

namespace cristat {
namespace {

class PidsProbe {
 public:
  using Reading = Pids;
  using Value = Pids;
  static constexpr Rest kRest = Rest::kWhileIdleAndPodIsStill;

  PidsProbe(const ProbeContext& context, const Target& target)
      : reader_(context.reader),
        with_descendants_(context.IncludesDescendants(target)),
        cgroup_(context.host.layout, target.cgroup),
        limit_(context.watch, cgroup_.limits_folder()) {}

  bool RefreshLimits() {
    return limit_.Refresh(reader_, [this] { return cgroup_.ReadLimit(reader_); });
  }

  std::optional<Reading> Read() {
    const Count threads = cgroup_.ReadThreads(reader_);
    uint64_t processes = 0;
    if (!cgroup_.VisitProcesses(reader_, with_descendants_, [&](uint64_t) { ++processes; })) {
      return std::nullopt;
    }
    // Threads without a process are those of processes that this PID namespace cannot see.
    const bool hidden = with_descendants_ && processes == 0 && threads > 0U;
    return Pids{hidden ? Count() : processes, threads, limit_.get()};
  }

 private:
  procfs::FileReader& reader_;
  bool with_descendants_;
  cgroups::PidsReader cgroup_;
  cgroups::WatchedLimits<Count> limit_;
};

}  // namespace

std::unique_ptr<Collector> MakePidsCollector(const CollectorContext& context) {
  return std::make_unique<CgroupCollector<PidsProbe>>(context);
}

}  // namespace cristat
