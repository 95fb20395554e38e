#include "cgroups/pids.h"

#include "agent/collectors/cgroup_collector.h"

namespace cristat {
namespace {

using Visited = cgroups::PidsReader::Visited;

constexpr size_t kManyDescendants = 1000;

class PidsProbe final : public Probe<Pids, Pids> {
 public:
  PidsProbe(const ProbeContext& context, const Target& target)
      : reader_(context.reader),
        with_descendants_(context.IncludesDescendants(target)),
        cgroup_(context.host.layout, target.cgroup),
        limit_(context.watch, cgroup_.limits_folder()) {}

  bool RefreshLimits() override {
    return limit_.Refresh(reader_, [this] { return cgroup_.ReadLimit(reader_); });
  }

  // A container with very many cgroups in it is read in every third sweep.
  bool IsBackingOff() override {
    return std::exchange(sweeps_to_skip_, std::max(sweeps_to_skip_ - 1, 0)) > 0;
  }

  // A count that is missing is tried again, even if nothing has run.
  bool AllowsSkipping(const Reading& reading) const override {
    return reading.processes.has_value();
  }

  std::optional<Reading> Read() override {
    const Count threads = cgroup_.ReadThreads(reader_);
    uint64_t processes = 0;
    const auto visited =
        cgroup_.VisitProcesses(reader_, with_descendants_, [&](uint64_t) { ++processes; });
    if (visited == Visited::kNone) return std::nullopt;
    if (cgroup_.descendants() > kManyDescendants) sweeps_to_skip_ = 2;
    // Threads without a process are those of processes that this PID namespace cannot see.
    const bool hidden = with_descendants_ && processes == 0 && threads > 0U;
    return Pids{hidden || visited == Visited::kSome ? Count() : processes, threads, limit_.get()};
  }

  Pids Convert(const Reading& reading, MonoTime /*time*/) override { return reading; }

 private:
  procfs::FileReader& reader_;
  bool with_descendants_;
  int sweeps_to_skip_ = 0;
  cgroups::PidsReader cgroup_;
  cgroups::WatchedLimits<Count> limit_;
};

}  // namespace

std::unique_ptr<Collector> MakePidsCollector(const LinuxContext& context) {
  return MakeCgroupCollector<PidsProbe>(
      context, {.table = &Frame::pids, .skip_rule = SkipRule::kPodUnchangedAndIdle});
}

}  // namespace cristat
