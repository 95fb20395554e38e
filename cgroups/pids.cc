#include "cgroups/pids.h"

#include <vector>

#include "absl/strings/str_cat.h"

namespace cristat::cgroups {
namespace {

// A container that manages its own cgroups decides how many there are.
constexpr size_t kMostDescendants = 10'000;

bool VisitOwnProcesses(procfs::FileReader& reader, const std::string& folder,
                       absl::FunctionRef<void(uint64_t pid)> visit) {
  auto text = reader.Read(folder, "cgroup.procs");
  if (!text) return false;
  while (!text->empty()) {
    if (const Count pid = procfs::ParseCount(procfs::TakeLine(*text))) visit(*pid);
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

PidsReader::Visited PidsReader::VisitProcesses(procfs::FileReader& reader, bool with_descendants,
                                               absl::FunctionRef<void(uint64_t pid)> visit) {
  if (removed_ || !VisitOwnProcesses(reader, members_.path, visit)) return Visited::kNone;
  descendants_ = 0;
  if (!with_descendants || !procfs::HasSubdirectories(members_.path)) return Visited::kAll;

  const uint64_t faults_before = reader.fault_count();
  for (std::vector<std::string> parents = {members_.path}; !parents.empty();) {
    const std::string parent = std::move(parents.back());
    parents.pop_back();
    const std::vector<std::string> children = reader.Subdirectories(parent);
    if ((descendants_ += children.size()) > kMostDescendants) {
      reader.AddFault(members_.path, absl::StrCat("it has over ", kMostDescendants,
                                                  " cgroups, so its processes are not counted"));
      break;
    }
    for (const std::string& child : children) {
      std::string folder = absl::StrCat(parent, "/", child);
      VisitOwnProcesses(reader, folder, visit);
      if (procfs::HasSubdirectories(folder)) parents.push_back(std::move(folder));
    }
  }
  return reader.fault_count() == faults_before ? Visited::kAll : Visited::kSome;
}

}  // namespace cristat::cgroups
