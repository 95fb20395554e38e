#include <cmath>
#include <vector>

#include "absl/strings/str_cat.h"
#include "agent/node/collectors/cgroup_collector.h"
#include "cgroups/pids.h"
#include "procfs/process.h"
#include "procfs/process_scan.h"

namespace cristat {
namespace {

using Visited = cgroups::PidsReader::Visited;

// Looks into each process of a cgroup, which makes it the costliest probe.
class TasksProbe final : public Probe<Tasks, Tasks> {
 public:
  TasksProbe(const ProbeContext& context, const Target& target)
      : context_(context),
        first_pid_(target.pid),
        with_descendants_(context.IncludesDescendants(target)),
        cgroup_(context.host.layout, target.cgroup) {}

  bool IsUnfinished() const override { return cgroup_.is_unfinished() || scan_ != nullptr; }

  std::optional<Reading> Read(const ReadHints<Reading>& hints) override {
    if (!scan_ && !BeginScan()) return std::nullopt;
    if (!scan_->Advance(context_.reader)) return std::nullopt;
    const std::unique_ptr<procfs::ProcessScan> scan = std::move(scan_);
    sleeping_ = scan->TakeSleeping();
    // In a scan that took several sweeps, processes that exited may have been replaced by unlisted
    // ones.
    const bool was_slow = MonoNow() - hints.now.mono > 1s;
    if (!scan->states() || (was_slow && scan->has_missed_many())) return std::nullopt;
    const procfs::TaskStates& states = *scan->states();
    const std::optional<procfs::OpenFiles>& files = scan->files();
    Tasks tasks{.open_files = files ? files->descriptors : Count(),
                .sockets = files ? files->sockets : Count(),
                .running = states.running,
                .sleeping = states.sleeping,
                .stopped = states.stopped,
                .uninterruptible = states.uninterruptible};
    if (has_first_pid_) {
      const auto limits =
          context_.reader.Read(context_.host.proc_root, absl::StrCat(first_pid_, "/limits"));
      tasks.open_files_limit = procfs::ParseOpenFilesLimit(limits.value_or(""));
    }
    return tasks;
  }

  // A task that waits for a CPU or for a disk changes its state without using any CPU.
  bool AllowsSkipping(const Reading& reading) const override {
    return reading.running + reading.uninterruptible == 0;
  }

  Tasks Convert(const Reading& reading, Instant instant) override {
    const MonoTime time = instant.mono;
    Tasks tasks = reading;
    const double kept = time_ ? std::exp(-InSeconds(time - *time_) / 10) : 0;
    time_ = time;
    const auto average = [kept](double& load, uint64_t now) {
      load = load * kept + static_cast<double>(now) * (1 - kept);
      return std::llround(load * 1000);
    };
    tasks.milli_load = average(load_, tasks.running);
    tasks.milli_uninterruptible_load = average(uninterruptible_load_, tasks.uninterruptible);
    return tasks;
  }

 private:
  // Returns whether the cgroup's processes are now all known.
  bool BeginScan() {
    if (!cgroup_.is_unfinished()) pids_.clear();
    const Visited visited = cgroup_.VisitProcesses(context_.reader, with_descendants_,
                                                   [this](uint64_t pid) { pids_.push_back(pid); });
    if (visited != Visited::kAll) return false;
    // A container always has a process; if none shows, this PID namespace cannot see them.
    if (std::ranges::count(pids_, 0) > 0 || (with_descendants_ && pids_.empty())) return false;
    // PID 1 stands for the node. Any other number may have been reused.
    has_first_pid_ = first_pid_ == 1 || std::ranges::count(pids_, first_pid_) > 0;
    scan_ = std::make_unique<procfs::ProcessScan>(context_.host.proc_root, std::move(pids_),
                                                  std::move(sleeping_));
    return true;
  }

  const ProbeContext& context_;
  uint64_t first_pid_;
  bool with_descendants_;
  cgroups::PidsReader cgroup_;
  std::vector<uint64_t> pids_;
  bool has_first_pid_ = false;
  std::unique_ptr<procfs::ProcessScan> scan_;
  procfs::SleepingProcesses sleeping_;
  std::optional<MonoTime> time_;
  double load_ = 0;
  double uninterruptible_load_ = 0;
};

}  // namespace

std::unique_ptr<Collector> MakeTasksCollector(const LinuxContext& context) {
  return MakeCgroupCollector<TasksProbe>(
      context, {.table = &Frame::tasks, .skip_rule = SkipRule::kIdle, .cpu_per_pod = 15ms});
}

}  // namespace cristat
