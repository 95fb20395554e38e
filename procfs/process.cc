#include "procfs/process.h"

#include <unistd.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace cristat::procfs {
namespace {

void AddState(char state, TaskStates& sum) {
  if (state == 'R') ++sum.running;
  if (state == 'S' || state == 'I') ++sum.sleeping;
  if (state == 'T' || state == 't') ++sum.stopped;
  if (state == 'D') ++sum.uninterruptible;
}

}  // namespace

std::optional<ProcessStat> ParseProcessStat(absl::string_view text) {
  const size_t open = text.find('(');
  const size_t close = text.rfind(')');
  if (close == absl::string_view::npos || open >= close) return std::nullopt;
  absl::string_view fields = text.substr(close + 1);  // These start at field 3 of proc(5).
  const absl::string_view state = TakeWord(fields);
  const Count parent = TakeCount(fields);
  if (state.size() != 1 || !parent) return std::nullopt;
  ProcessStat stat{text.substr(open + 1, close - open - 1), state.front(), *parent};
  SkipWords(fields, 9);
  const Count user = TakeCount(fields);
  const Count system = TakeCount(fields);
  if (user && system) stat.cpu_ns = Multiply(*user + *system, kNanosecondsPerTick);
  SkipWords(fields, 4);
  stat.threads = TakeCount(fields);
  SkipWords(fields, 1);
  stat.started_ns = Multiply(TakeCount(fields), kNanosecondsPerTick);
  SkipWords(fields, 1);
  stat.resident_pages = TakeCount(fields);
  return stat;
}

Count ParseOpenFilesLimit(absl::string_view text) {
  while (!text.empty()) {
    absl::string_view line = TakeLine(text);
    if (!absl::ConsumePrefix(&line, "Max open files")) continue;
    const absl::string_view soft = TakeWord(line);
    return soft == "unlimited" ? kUnlimited : ParseCount(soft);
  }
  return std::nullopt;
}

// A line is such as "2:cpu,cpuacct:/kubepods/pod1" or "0::/kubepods/pod1".
std::optional<absl::string_view> ParseProcessCgroup(absl::string_view text,
                                                    absl::string_view controller) {
  while (!text.empty()) {
    absl::string_view line = TakeLine(text);
    TakeUntil(line, ':');
    absl::string_view controllers = TakeUntil(line, ':');
    if (line.empty()) continue;
    do {
      if (TakeUntil(controllers, ',') == controller) return line;
    } while (!controllers.empty());
  }
  return std::nullopt;
}

bool AddOpenFiles(const std::string& process, OpenFiles& sum) {
  bool denied = false;
  const bool listed = ListDirectory(process + "/fd", [&](int fd, DirectoryEntry entry) {
    if (denied) return;  // A security module may log each refusal.
    constexpr absl::string_view kSocket = "socket:";
    char target[kSocket.size()];
    const ssize_t size = readlinkat(fd, entry.name, target, sizeof target);
    denied |= size < 0 && errno == EACCES;
    ++sum.descriptors;
    if (size > 0 && absl::string_view(target, size) == kSocket) ++sum.sockets;
  });
  return !denied && (listed || errno == ENOENT || errno == ESRCH);
}

bool AddTaskStates(FileReader& reader, const std::string& process, TaskStates& sum) {
  const uint64_t faults_before = reader.fault_count();
  const auto stat = reader.Parse(process, "stat", ParseProcessStat);
  if (!stat) return reader.fault_count() == faults_before;
  if (stat->threads <= 1U) {
    AddState(stat->state, sum);
    return true;
  }
  std::string file;
  const bool listed = ListDirectory(process + "/task", [&](int /*fd*/, DirectoryEntry entry) {
    file.clear();
    absl::StrAppend(&file, "task/", entry.name, "/stat");
    if (const auto task = reader.Parse(process, file, ParseProcessStat)) AddState(task->state, sum);
  });
  return (listed || errno == ENOENT || errno == ESRCH) && reader.fault_count() == faults_before;
}

}  // namespace cristat::procfs
