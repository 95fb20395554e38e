#include <cmath>
#include <vector>

#include "absl/strings/str_cat.h"
#include "agent/collectors/cgroup_collector.h"
#include "cgroups/pids.h"
#include "procfs/process.h"

namespace cristat {
namespace {

constexpr uint64_t kManyThreadsAndFiles = 2000;

// Looks into each process of a cgroup, which makes it the costliest probe.
class TasksProbe final : public Probe<Tasks, Tasks> {
 public:
  TasksProbe(const ProbeContext& context, const Target& target)
      : context_(context),
        first_pid_(target.pid),
        with_descendants_(context.IncludesDescendants(target)),
        cgroup_(context.host.layout, target.cgroup) {}

  // A cgroup with thousands of threads or files is read in every third sweep.
  bool IsBackingOff() override {
    return std::exchange(sweeps_to_skip_, std::max(sweeps_to_skip_ - 1, 0)) > 0;
  }

  std::optional<Reading> Read() override {
    procfs::FileReader& reader = context_.reader;
    absl::InlinedVector<uint64_t, 32> pids;
    const auto visited =
        cgroup_.VisitProcesses(reader, with_descendants_, [&](uint64_t p) { pids.push_back(p); });
    if (cgroup_.descendants() > kManyThreadsAndFiles) sweeps_to_skip_ = 2;
    if (visited != cgroups::PidsReader::Visited::kAll) return std::nullopt;
    // A container always has a process; if none shows, this PID namespace cannot see them.
    if (std::ranges::count(pids, 0) > 0 || (with_descendants_ && pids.empty())) return std::nullopt;

    procfs::TaskStates states;
    procfs::OpenFiles files;
    bool has_all_files = true;
    for (const uint64_t pid : pids) {
      const std::string process = absl::StrCat(context_.host.proc_root, "/", pid);
      if (!procfs::AddTaskStates(reader, process, states)) return std::nullopt;
      has_all_files = has_all_files && procfs::AddOpenFiles(process, files);
    }
    Tasks tasks{.open_files = has_all_files ? files.descriptors : Count(),
                .sockets = has_all_files ? files.sockets : Count(),
                .running = states.running,
                .sleeping = states.sleeping,
                .stopped = states.stopped,
                .uninterruptible = states.uninterruptible};
    const uint64_t looked_at = states.running + states.sleeping + states.stopped +
                               states.uninterruptible + tasks.open_files.value_or(0);
    if (looked_at > kManyThreadsAndFiles) sweeps_to_skip_ = 2;
    // PID 1 stands for the node. Any other number may have been reused.
    if (first_pid_ == 1 || std::ranges::count(pids, first_pid_) > 0) {
      const auto limits = reader.Read(context_.host.proc_root, absl::StrCat(first_pid_, "/limits"));
      tasks.open_files_limit = procfs::ParseOpenFilesLimit(limits.value_or(""));
    }
    return tasks;
  }

  // A task that waits for a CPU or for a disk changes its state without using any CPU.
  bool AllowsSkipping(const Reading& reading) const override {
    return reading.running + reading.uninterruptible == 0;
  }

  Tasks Convert(const Reading& reading, MonoTime time) override {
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
  const ProbeContext& context_;
  uint64_t first_pid_;
  bool with_descendants_;
  cgroups::PidsReader cgroup_;
  int sweeps_to_skip_ = 0;
  std::optional<MonoTime> time_;
  double load_ = 0;
  double uninterruptible_load_ = 0;
};

}  // namespace

std::unique_ptr<Collector> MakeTasksCollector(const LinuxContext& context) {
  return MakeCgroupCollector<TasksProbe>(context,
                                         {.table = &Frame::tasks, .skip_rule = SkipRule::kIdle});
}

}  // namespace cristat
