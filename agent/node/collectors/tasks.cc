#include <unistd.h>

#include <cmath>
#include <vector>

#include "absl/strings/str_cat.h"
#include "agent/node/collectors/cgroup_collector.h"
#include "agent/node/collectors/cpu_wait.h"
#include "cgroups/cpu.h"
#include "cgroups/pids.h"
#include "procfs/process.h"
#include "procfs/process_scan.h"

namespace cristat {
namespace {

using Visited = cgroups::PidsReader::Visited;

// A cgroup's threads and files, from BPF or from /proc.
struct TaskList {
  procfs::TaskStates states;
  std::optional<procfs::OpenFiles> files;
  Count open_files_limit;
  std::vector<procfs::ThreadTimes> times;  // Sorted by ID.
  Count ended_wait_ns;
};

// The counters that tell what has kept a container's threads waiting.
struct CpuCounters {
  Count used_ns;
  Count pod_used_ns;
  Count node_used_ns;
  Count throttled_periods;
  Count pod_throttled_periods;
};

// Looks at each thread and each open file of a cgroup. Without BPF that makes it the costliest
// probe.
class TasksProbe final : public Probe<Tasks, Tasks> {
 public:
  TasksProbe(const ProbeContext& context, const Target& target)
      : context_(context),
        first_pid_(target.pid),
        with_descendants_(context.IncludesDescendants(target)),
        measures_wait_(target.role == Role::kContainer),
        may_be_empty_(target.role == Role::kPod),
        cgroup_(context.host.layout, target.cgroup),
        slot_(context.Watch(target)) {}

  bool IsUnfinished() const override { return cgroup_.is_unfinished() || scan_ != nullptr; }

  std::optional<Reading> Read(const ReadHints<Reading>& hints) override {
    std::optional<TaskList> list = IsUnfinished() ? std::nullopt : ReadTable(hints);
    if (!list) list = Scan(hints);
    if (!list) return std::nullopt;
    Tasks tasks{.open_files = list->files ? list->files->descriptors : Count(),
                .sockets = list->files ? list->files->sockets : Count(),
                .open_files_limit = list->open_files_limit,
                .running = list->states.running,
                .sleeping = list->states.sleeping,
                .stopped = list->states.stopped,
                .uninterruptible = list->states.uninterruptible};
    // PID 1 stands for the node, whichever cgroup it is in.
    if (first_pid_ == 1 && !tasks.open_files_limit) tasks.open_files_limit = ReadLimit();
    if (measures_wait_ && !list->times.empty()) AddWait(*list, hints, tasks);
    return tasks;
  }

  // A task that waits for a CPU or for a disk changes its state without using any CPU.
  bool AllowsSkipping(const Reading& reading) const override {
    return reading.running + reading.uninterruptible == 0;
  }

  Tasks Convert(const Reading& reading, Instant instant) override {
    Tasks tasks = reading;
    const double seconds = time_ ? InSeconds(instant.mono - *time_) : 0;
    const double kept = time_ ? std::exp(-seconds / 10) : 0;
    time_ = instant.mono;
    const auto average = [kept](double& load, uint64_t now) {
      load = load * kept + static_cast<double>(now) * (1 - kept);
      return std::llround(load * 1000);
    };
    tasks.milli_load = average(load_, tasks.running);
    tasks.milli_uninterruptible_load = average(uninterruptible_load_, tasks.uninterruptible);
    const auto rate = [seconds](Count now, Count& before) {
      const Count rise = Remainder(now, std::exchange(before, now));
      return rise && seconds > 0 ? Count(static_cast<double>(*rise) / seconds) : std::nullopt;
    };
    tasks.wait_nano_cores = rate(tasks.wait_ns, wait_ns_);
    tasks.nano_waiting_threads = rate(tasks.run_delay_ns, run_delay_ns_);
    return tasks;
  }

 private:
  std::optional<TaskList> ReadTable(const ReadHints<Reading>& hints) const {
    const auto found = slot_ ? context_.bpf.tasks()->Find(slot_.get()) : std::nullopt;
    // The files tell an empty cgroup from one that is gone, or whose processes are hidden.
    if (!found || (found->value.threads.empty() && !may_be_empty_)) return std::nullopt;
    static const auto online_cpus = static_cast<uint32_t>(sysconf(_SC_NPROCESSORS_ONLN));
    TaskList list{.files = procfs::OpenFiles(), .ended_wait_ns = found->value.ended_wait_ns};
    for (const ThreadRecord& thread : found->value.threads) {
      list.states.Add(thread.state);
      list.files->descriptors += thread.open_files;
      list.files->sockets += thread.sockets;
      if (thread.is_leader && thread.tid == first_pid_) {
        list.open_files_limit = thread.open_files_limit;
      }
      if (!measures_wait_) continue;
      list.times.push_back({thread.tid, std::min<uint32_t>(thread.allowed_cpus, online_cpus),
                            thread.run_ns, thread.wait_ns});
    }
    hints.now = found->time;
    return list;
  }

  std::optional<TaskList> Scan(const ReadHints<Reading>& hints) {
    if (!scan_ && !BeginScan()) return std::nullopt;
    if (!scan_->Advance(context_.reader)) return std::nullopt;
    const std::unique_ptr<procfs::ProcessScan> scan = std::move(scan_);
    sleeping_ = scan->TakeSleeping();
    // In a scan that took several sweeps, processes that exited may have been replaced by unlisted
    // ones.
    const bool was_slow = MonoNow() - hints.now.mono > 1s;
    if (!scan->states() || (was_slow && scan->has_missed_many())) return std::nullopt;
    return TaskList{*scan->states(), scan->files(), has_first_pid_ ? ReadLimit() : Count(),
                    scan->TakeTimes()};
  }

  // Returns whether the cgroup's processes are now all known.
  bool BeginScan() {
    if (!cgroup_.is_unfinished()) pids_.clear();
    const Visited visited = cgroup_.VisitProcesses(context_.reader, with_descendants_,
                                                   [this](uint64_t pid) { pids_.push_back(pid); });
    if (visited != Visited::kAll) return false;
    // A container always has a process; if none shows, this PID namespace cannot see them.
    if (std::ranges::count(pids_, 0) > 0 || (with_descendants_ && pids_.empty())) return false;
    // The number may have been reused.
    has_first_pid_ = std::ranges::count(pids_, first_pid_) > 0;
    scan_ = std::make_unique<procfs::ProcessScan>(context_.host.proc_root, std::move(pids_),
                                                  std::move(sleeping_), measures_wait_);
    return true;
  }

  Count ReadLimit() const {
    const auto limits =
        context_.reader.Read(context_.host.proc_root, absl::StrCat(first_pid_, "/limits"));
    return procfs::ParseOpenFilesLimit(limits.value_or(""));
  }

  void AddWait(const TaskList& list, const ReadHints<Reading>& hints, Tasks& tasks) {
    const Duration delay = wait_.Add(list.times, list.ended_wait_ns);
    tasks.run_delay_ns = wait_.run_delay_ns();
    const Table<Cpu>& samples = hints.inputs.cpu;
    const Target& pod_target = hints.pod != nullptr ? *hints.pod : hints.target;
    const Cpu* own = samples.Find(hints.target);
    const Cpu* pod = samples.Find(pod_target);
    const Cpu* node = samples.Find(hints.inputs.inventory->node());
    const Duration elapsed = time_ ? hints.now.mono - *time_ : Duration();
    // The samples are up to a second old, and throttling may have begun since.
    const bool is_much = delay > elapsed / 100;
    std::optional<CpuCounters> now;
    if (own != nullptr && pod != nullptr && node != nullptr) {
      now = {own->usage_ns, pod->usage_ns, node->usage_ns,
             ThrottledPeriods(hints.target, *own, is_much),
             ThrottledPeriods(pod_target, *pod, is_much)};
    }
    const std::optional<CpuCounters> before = std::exchange(counters_, now);
    if (!now) return;
    if (before && elapsed > 0s) {
      const auto rise = [&](Count CpuCounters::*counter) {
        return Remainder(*now.*counter, (*before.*counter).value_or(0)).value_or(0);
      };
      const std::chrono::microseconds throttled(
          rise(&CpuCounters::throttled_periods) * own->limits.period_us.value_or(0) +
          rise(&CpuCounters::pod_throttled_periods) * pod->limits.period_us.value_or(0));
      const Count others =
          Remainder(rise(&CpuCounters::node_used_ns), rise(&CpuCounters::pod_used_ns));
      wait_.Attribute(
          {elapsed, throttled, Duration(rise(&CpuCounters::used_ns)), Duration(*others)});
    }
    tasks.wait_ns = wait_.wait_ns();
  }

  Count ThrottledPeriods(const Target& target, const Cpu& sample, bool must_be_fresh) const {
    if (!must_be_fresh || !sample.limits.HasQuota()) return sample.throttled_periods;
    procfs::FileReader reader;
    const auto usage = cgroups::CpuReader(context_.host.layout, target.cgroup)
                           .ReadUsage(reader, /*with_throttling=*/true);
    return usage && usage->throttled_periods ? usage->throttled_periods : sample.throttled_periods;
  }

  const ProbeContext& context_;
  uint64_t first_pid_;
  bool with_descendants_;
  bool measures_wait_;
  bool may_be_empty_;
  cgroups::PidsReader cgroup_;
  std::shared_ptr<const bpf::Table::Slot> slot_;
  std::vector<uint64_t> pids_;
  bool has_first_pid_ = false;
  std::unique_ptr<procfs::ProcessScan> scan_;
  procfs::SleepingProcesses sleeping_;
  CpuWaitMeter wait_;
  std::optional<CpuCounters> counters_;

  // As of the last sample.
  std::optional<MonoTime> time_;
  double load_ = 0;
  double uninterruptible_load_ = 0;
  Count wait_ns_;
  Count run_delay_ns_;
};

}  // namespace

std::unique_ptr<Collector> MakeTasksCollector(const LinuxContext& context) {
  return MakeCgroupCollector<TasksProbe>(context, {.table = &Frame::tasks,
                                                   .skip_rule = SkipRule::kIdle,
                                                   .cpu_per_pod = 15ms,
                                                   .bpf = context.bpf.tasks(),
                                                   .bpf_lists_tasks = true});
}

}  // namespace cristat
