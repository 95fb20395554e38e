#include "procfs/process.h"

#include <sys/stat.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace cristat::procfs {

std::optional<ProcessStat> ParseProcessStat(absl::string_view text) {
  const size_t open = text.find('(');
  const size_t close = text.rfind(')');
  if (close == absl::string_view::npos || open >= close) return std::nullopt;
  absl::string_view fields = text.substr(close + 1);  // From field 3 of proc(5) on.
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

Count CountThreads(absl::string_view proc_root, uint64_t pid) {
  struct stat status {};
  const bool exists = stat(absl::StrCat(proc_root, "/", pid, "/task").c_str(), &status) == 0;
  // A directory has two links, and one more for each directory in it.
  return exists && status.st_nlink > 2 ? Count(status.st_nlink - 2) : std::nullopt;
}

std::optional<ProcessIo> ParseProcessIo(absl::string_view text) {
  Count read;
  Count written;
  Count output;
  ParseKeyed(text, {{"wchar:", &output}, {"read_bytes:", &read}, {"write_bytes:", &written}});
  if (!read || !written || !output) return std::nullopt;
  return ProcessIo{*read, *written, *output};
}

Count ParseOpenFilesLimit(absl::string_view text) {
  for (absl::string_view line : Lines(text)) {
    if (!absl::ConsumePrefix(&line, "Max open files")) continue;
    const absl::string_view soft = TakeWord(line);
    return soft == "unlimited" ? kUnlimited : ParseCount(soft);
  }
  return std::nullopt;
}

// Sample lines: "2:cpu,cpuacct:/kubepods/pod1" and "0::/kubepods/pod1".
std::optional<absl::string_view> ParseProcessCgroup(absl::string_view text,
                                                    absl::string_view controller) {
  for (absl::string_view line : Lines(text)) {
    TakeUntil(line, ':');
    absl::string_view controllers = TakeUntil(line, ':');
    if (line.empty()) continue;
    do {
      if (TakeUntil(controllers, ',') == controller) return line;
    } while (!controllers.empty());
  }
  return std::nullopt;
}

}  // namespace cristat::procfs
