#include "procfs/process_scan.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

#include "absl/strings/str_cat.h"
#include "procfs/process.h"
#include "procfs/tcp.h"

namespace cristat::procfs {
namespace {

constexpr size_t kEntriesPerCall = 100;

bool HasEnded() { return errno == ENOENT || errno == ESRCH; }

Descriptor OpenDirectory(const std::string& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

// Reads the process's CPU clock. /proc counts in steps of 10 ms, which would hide a short run.
Count CpuTimeOf(uint64_t pid) {
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(static_cast<pid_t>(pid), &clock) != 0 ||
      clock_gettime(clock, &time) != 0) {
    return std::nullopt;
  }
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

void TaskStates::Add(char state) {
  if (state == 'R') ++running;
  if (state == 'S' || state == 'I') ++sleeping;
  if (state == 'T' || state == 't') ++stopped;
  if (state == 'D') ++uninterruptible;
}

std::vector<ThreadTimes> ProcessScan::TakeTimes() {
  std::ranges::sort(times_, {}, &ThreadTimes::id);
  return std::move(times_);
}

bool ProcessScan::Advance(FileReader& reader) {
  const uint64_t faults_before = reader.fault_count();
  for (size_t entries = 0; entries < kEntriesPerCall; ++entries) {
    if (reader.fault_count() != faults_before) states_.reset();
    if (!states_) return true;
    if (threads_) {
      entries += CountThreads(reader);
    } else if (descriptors_) {
      entries += CountFiles();
    } else if (current_) {
      EndProcess();
    } else if (!pids_.empty()) {
      BeginProcess(reader);
    } else {
      return true;
    }
  }
  if (reader.fault_count() != faults_before) states_.reset();
  return false;
}

void ProcessScan::BeginProcess(FileReader& reader) {
  const uint64_t pid = pids_.back();
  pids_.pop_back();
  process_ = absl::StrCat(proc_root_, "/", pid);
  const auto stat = reader.Parse(process_, "stat", ParseProcessStat);
  missed_ += stat ? 0 : 1;
  if (!stat) return;
  if (stat->threads > 1U && files_) {
    const SleepingProcess now{stat->started_ns, CpuTimeOf(pid), stat->threads};
    if (stat->state == 'S' && AddIfStillAsleep(pid, now)) return;
    current_ = {pid, now, states_->sleeping, *files_, times_.size()};
  }
  if (stat->threads <= 1U) {
    states_->Add(stat->state);
    if (with_times_) AddTimes(pid, reader.Read(process_, "schedstat"));
  } else if (!(threads_ = OpenDirectory(process_ + "/task")) && !HasEnded()) {
    states_.reset();
  }
  // After one refusal, no other fd/ is tried, because a security module may log each.
  if (files_) BeginFiles(reader, pid, stat->started_ns);
}

void ProcessScan::BeginFiles(FileReader& reader, uint64_t pid, Count started_ns) {
  constexpr off_t kMinWorthReusing = 16;
  constexpr int kMaxReuses = 7;
  if (!(descriptors_ = OpenDirectory(process_ + "/fd")) && !HasEnded()) files_.reset();
  // Since Linux 6.2 the directory's size is the number of descriptors.
  struct stat status {};
  if (!descriptors_ || fstat(descriptors_.get(), &status) != 0 ||
      status.st_size < kMinWorthReusing) {
    return;
  }
  const Count sockets = ParseSocketsInUse(reader.Read(process_, "net/sockstat").value_or(""));
  const auto found = earlier_.counted.find(pid);
  if (!sockets || found == earlier_.counted.end() || found->second.started_ns != started_ns ||
      found->second.sockets_of_namespace != sockets || found->second.reuses == kMaxReuses ||
      std::cmp_not_equal(found->second.files.descriptors, status.st_size)) {
    counting_ = {pid, {started_ns, sockets, *files_}};
    return;
  }
  descriptors_ = {};
  files_->descriptors += found->second.files.descriptors;
  files_->sockets += found->second.files.sockets;
  ++(notes_.counted[pid] = found->second).reuses;
}

bool ProcessScan::AddIfStillAsleep(uint64_t pid, const SleepingProcess& now) {
  const auto found = earlier_.sleeping.find(pid);
  if (found == earlier_.sleeping.end()) return false;
  const SleepingProcess& then = found->second;
  if (then.started_ns != now.started_ns || then.cpu_ns != now.cpu_ns ||
      then.threads != now.threads || (with_times_ && then.times.empty())) {
    return false;
  }
  states_->sleeping += *then.threads;
  files_->descriptors += then.files.descriptors;
  files_->sockets += then.files.sockets;
  if (with_times_) times_.insert(times_.end(), then.times.begin(), then.times.end());
  notes_.sleeping[pid] = then;
  return true;
}

void ProcessScan::EndProcess() {
  auto [pid, process, sleeping_before, files_before, times_before] =
      *std::exchange(current_, std::nullopt);
  if (!files_ || !process.cpu_ns || states_->sleeping - sleeping_before != process.threads) return;
  process.files = {files_->descriptors - files_before.descriptors,
                   files_->sockets - files_before.sockets};
  process.times.assign(times_.begin() + static_cast<ptrdiff_t>(times_before), times_.end());
  notes_.sleeping[pid] = std::move(process);
}

size_t ProcessScan::CountThreads(FileReader& reader) {
  size_t entries = 0;
  const Listed listed = ListSome(threads_, [&](int /*fd*/, DirectoryEntry entry) {
    ++entries;
    const auto read = [&](const char* name) {
      return reader.ReadShort(threads_, absl::StrCat(entry.name, "/", name));
    };
    const auto thread = ParseProcessStat(read("stat").value_or(""));
    if (!thread) return;
    states_->Add(thread->state);
    if (with_times_) AddTimes(ParseCount(entry.name).value_or(0), read("schedstat"));
  });
  if (listed == Listed::kFailed && !HasEnded()) states_.reset();
  if (listed != Listed::kMore) threads_ = {};
  return entries;
}

// Sample: "2114561 380920 7".
void ProcessScan::AddTimes(uint64_t id, std::optional<absl::string_view> schedstat) {
  if (!schedstat) return;
  const Count run_ns = TakeCount(*schedstat);
  const Count wait_ns = TakeCount(*schedstat);
  if (!run_ns || !wait_ns) return;
  cpu_set_t allowed{};
  sched_getaffinity(static_cast<pid_t>(id), sizeof allowed, &allowed);
  times_.push_back(
      {static_cast<uint32_t>(id), static_cast<uint32_t>(CPU_COUNT(&allowed)), *run_ns, *wait_ns});
}

size_t ProcessScan::CountFiles() {
  size_t entries = 0;
  const Listed listed = ListSome(descriptors_, [&](int fd, DirectoryEntry entry) {
    if (!files_) return;
    constexpr absl::string_view kSocket = "socket:";
    char target[kSocket.size()];
    const ssize_t size = readlinkat(fd, entry.name, target, sizeof target);
    ++entries;
    ++files_->descriptors;
    if (size > 0 && absl::string_view(target, size) == kSocket) ++files_->sockets;
    if (size < 0 && errno == EACCES) files_.reset();
  });
  if (listed == Listed::kFailed && !HasEnded()) files_.reset();
  if (listed == Listed::kMore && files_) return entries;
  descriptors_ = {};
  if (auto counted = std::exchange(counting_, std::nullopt); counted && files_) {
    OpenFiles& own = counted->second.files;
    own = {files_->descriptors - own.descriptors, files_->sockets - own.sockets};
    notes_.counted.insert(*counted);
  }
  return entries;
}

}  // namespace cristat::procfs
