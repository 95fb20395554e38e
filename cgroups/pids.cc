#include "cgroups/pids.h"

#include <sys/stat.h>

#include "absl/strings/str_cat.h"

namespace cristat::cgroups {
namespace {

// A container that manages its own cgroups decides how many there are.
constexpr int kMostDescendants = 1024;

bool VisitFolder(procfs::FileReader& reader, const std::string& folder, int& descendants_left,
                 absl::FunctionRef<void(uint64_t pid)> visit) {
  auto text = reader.Read(folder, "cgroup.procs");
  if (!text) return false;
  while (!text->empty()) {
    if (const Count pid = procfs::ParseCount(procfs::TakeLine(*text))) visit(*pid);
  }
  // A folder has two links, and one more for each folder in it.
  struct stat status {};
  if (descendants_left <= 0 || stat(folder.c_str(), &status) != 0 || status.st_nlink == 2) {
    return true;
  }
  for (const std::string& child : procfs::Subdirectories(folder)) {
    if (descendants_left-- <= 0) break;
    VisitFolder(reader, absl::StrCat(folder, "/", child), descendants_left, visit);
  }
  return true;
}

}  // namespace

PidsReader::PidsReader(const Layout& layout, absl::string_view cgroup)
    : pids_(layout.Locate(Controller::kPids, cgroup)),
      members_(layout.Locate(layout.primary(), cgroup)) {}

Count PidsReader::ReadThreads(procfs::FileReader& reader) {
  if (!pids_) return std::nullopt;
  const Count threads = reader.Parse(pids_.path, threads_, procfs::ParseCount);
  had_threads_ |= threads.has_value();
  removed_ = had_threads_ && !threads && reader.gone();
  return threads;
}

Count PidsReader::ReadLimit(procfs::FileReader& reader) const {
  return pids_ ? reader.Parse(pids_.path, "pids.max", procfs::ParseLimit) : std::nullopt;
}

bool PidsReader::VisitProcesses(procfs::FileReader& reader, bool with_descendants,
                                absl::FunctionRef<void(uint64_t pid)> visit) const {
  int descendants_left = with_descendants ? kMostDescendants : 0;
  return !removed_ && VisitFolder(reader, members_.path, descendants_left, visit);
}

}  // namespace cristat::cgroups
