#include <unistd.h>

#include <cmath>
#include <vector>

#include "absl/strings/str_cat.h"
#include "agent/node/collectors/cgroup_collector.h"
#include "agent/node/collectors/wait_tracker.h"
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
        slot_(context.Watch(target)),
        wait_(context.host.layout) {}

  bool IsUnfinished() const override { return cgroup_.is_unfinished() || scan_ != nullptr; }

  std::optional<Reading> Read(const ReadHints<Reading>& hints) override {
    std::optional<TaskList> list = IsUnfinished() ? std::nullopt : ReadTable(hints);
    if (!list) {
      list = Scan(hints);
      // A service that restarts gets a new cgroup of the same name.
      if (list) slot_ = context_.Watch(hints.target);
    }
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
    if (!list->times.empty()) wait_.Add(list->times, list->ended_wait_ns, hints);
    tasks.wait = wait_.wait();
    was_read_ = true;
    has_times_ = !list->times.empty();
    return tasks;
  }

  // A task that waits for a CPU or for a disk changes its state without using any CPU.
  bool AllowsSkipping(const Reading& reading) const override {
    return reading.running + reading.uninterruptible == 0 &&
           reading.wait.nano_waiting_threads.value_or(0) == 0;
  }

  Tasks Convert(const Reading& reading, Instant instant) override {
    Tasks tasks = reading;
    if (!std::exchange(was_read_, false) && has_times_) wait_.NoteIdle(instant.mono);
    const double kept = time_ ? std::exp(-InSeconds(instant.mono - *time_) / 10) : 0;
    time_ = instant.mono;
    const auto average = [kept](double& load, uint64_t now) {
      load = load * kept + static_cast<double>(now) * (1 - kept);
      return std::llround(load * 1000);
    };
    tasks.milli_load = average(load_, tasks.running);
    tasks.milli_uninterruptible_load = average(uninterruptible_load_, tasks.uninterruptible);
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
    if (!scan_ && !BeginScan(hints)) return std::nullopt;
    if (!scan_->Advance(context_.reader)) return std::nullopt;
    const std::unique_ptr<procfs::ProcessScan> scan = std::move(scan_);
    notes_ = scan->TakeNotes();
    // In a scan that took several sweeps, processes that exited may have been replaced by unlisted
    // ones.
    const bool was_slow = MonoNow() - hints.now.mono > 1s;
    if (!scan->states() || (was_slow && scan->has_missed_many())) return std::nullopt;
    return TaskList{*scan->states(), scan->files(), has_first_pid_ ? ReadLimit() : Count(),
                    scan->TakeTimes()};
  }

  // Returns whether the cgroup's processes are now all known.
  bool BeginScan(const ReadHints<Reading>& hints) {
    if (!cgroup_.is_unfinished()) pids_.clear();
    const Visited visited = cgroup_.VisitProcesses(context_.reader, with_descendants_,
                                                   [this](uint64_t pid) { pids_.push_back(pid); });
    if (visited != Visited::kAll) return false;
    // A container always has a process; if none shows, this PID namespace cannot see them.
    if (std::ranges::count(pids_, 0) > 0 || (with_descendants_ && pids_.empty())) return false;
    // The number may have been reused.
    has_first_pid_ = std::ranges::count(pids_, first_pid_) > 0;
    scan_ = std::make_unique<procfs::ProcessScan>(context_.host.proc_root, std::move(pids_),
                                                  std::move(notes_),
                                                  measures_wait_ && wait_.WantsTimes(hints));
    return true;
  }

  Count ReadLimit() const {
    const auto limits =
        context_.reader.Read(context_.host.proc_root, absl::StrCat(first_pid_, "/limits"));
    return procfs::ParseOpenFilesLimit(limits.value_or(""));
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
  procfs::ScanNotes notes_;
  WaitTracker wait_;
  bool has_times_ = false;  // The latest read included the threads' times.
  bool was_read_ = false;   // For the next sample, which may otherwise follow a skipped read.
  std::optional<MonoTime> time_;
  double load_ = 0;
  double uninterruptible_load_ = 0;
};

}  // namespace

std::unique_ptr<Collector> MakeTasksCollector(const LinuxContext& context) {
  return MakeCgroupCollector<TasksProbe>(context, {.table = &Frame::tasks,
                                                   .skip_rule = SkipRule::kIdle,
                                                   .cpu_per_pod = 15ms,
                                                   .bpf = context.bpf.tasks()});
}

}  // namespace cristat
