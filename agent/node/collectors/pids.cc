#include "cgroups/pids.h"

#include "agent/node/collectors/cgroup_collector.h"
#include "procfs/process.h"

namespace cristat {
namespace {

using Visited = cgroups::PidsReader::Visited;

class PidsProbe final : public Probe<Pids, Pids> {
 public:
  PidsProbe(const ProbeContext& context, const Target& target)
      : proc_root_(context.host.proc_root),
        first_pid_(target.pid),
        reader_(context.reader),
        with_descendants_(context.IncludesDescendants(target)),
        cgroup_(context.host.layout, target.cgroup),
        table_(context.bpf.pids()),
        slot_(context.Watch(target)),
        limit_(context.watch, cgroup_.limits_folder()) {}

  bool RefreshLimits() override {
    return limit_.Refresh(reader_, [this] { return cgroup_.ReadLimit(reader_); });
  }

  bool IsUnfinished() const override { return cgroup_.is_unfinished(); }

  // A count that is missing is tried again, even if nothing has run.
  bool AllowsSkipping(const Reading& reading) const override {
    return reading.processes.has_value();
  }

  std::optional<Reading> Read(const ReadHints<Reading>& hints) override {
    if (!IsUnfinished()) {
      // The first reading binds the files to this cgroup, so that they can tell when it is gone.
      if (const auto found = slot_ && hints.last != nullptr
                                 ? table_->Find(slot_.get(), with_descendants_)
                                 : std::nullopt) {
        hints.now = found->time;
        return Pids{found->value.processes, found->value.threads, limit_.get()};
      }
      threads_ = cgroup_.ReadThreads(reader_);
      processes_ = 0;
      if (with_descendants_ && IsStillOneProcess(hints.last))
        return Pids{1, threads_, limit_.get()};
    }
    const auto visited = cgroup_.VisitProcesses(reader_, with_descendants_, [this](uint64_t pid) {
      ++processes_;
      last_listed_ = pid;
    });
    if (visited == Visited::kNone || visited == Visited::kUnfinished) return std::nullopt;
    // Threads without a process are those of processes that this PID namespace cannot see.
    const bool hidden = with_descendants_ && processes_ == 0 && threads_ > 0U;
    return Pids{hidden || visited == Visited::kSome ? Count() : processes_, threads_, limit_.get()};
  }

  Pids Convert(const Reading& reading, Instant /*time*/) override { return reading; }

 private:
  // Most containers have one process, and listing it makes the kernel sort all its threads. One
  // thread is one process. So are as many threads as the container's first process has, which lives
  // as long as the container does.
  bool IsStillOneProcess(const Pids* last) const {
    if (last == nullptr || last->processes != 1U || !threads_) return false;
    return threads_ == 1U ||
           (last_listed_ == first_pid_ && procfs::CountThreads(proc_root_, first_pid_) == threads_);
  }

  const std::string& proc_root_;
  uint64_t first_pid_;
  uint64_t last_listed_ = 0;
  procfs::FileReader& reader_;
  bool with_descendants_;
  Count threads_;
  uint64_t processes_ = 0;
  cgroups::PidsReader cgroup_;
  const bpf::PidsTable* table_;
  std::shared_ptr<const bpf::Table::Slot> slot_;
  cgroups::WatchedLimits<Count> limit_;
};

}  // namespace

std::unique_ptr<Collector> MakePidsCollector(const LinuxContext& context) {
  return MakeCgroupCollector<PidsProbe>(context, {.table = &Frame::pids,
                                                  .skip_rule = SkipRule::kPodUnchangedAndIdle,
                                                  .bpf = context.bpf.pids()});
}

}  // namespace cristat
