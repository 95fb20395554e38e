#include "cgroups/pids.h"

#include "absl/strings/str_cat.h"

namespace cristat::cgroups {
namespace {

// A container that manages its own cgroups decides how many there are.
constexpr size_t kMaxDescendants = 10'000;
constexpr int kCgroupsPerCall = 32;

template <typename Directory>
bool VisitOwnProcesses(procfs::FileReader& reader, const Directory& folder,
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
  const Count threads = reader.Parse(pids_, threads_, procfs::ParseCount);
  had_threads_ |= threads.has_value();
  removed_ = had_threads_ && !threads && reader.gone();
  return threads;
}

Count PidsReader::ReadLimit(procfs::FileReader& reader) const {
  return pids_ ? reader.Parse(pids_.path, "pids.max", procfs::ParseLimit) : std::nullopt;
}

PidsReader::Visited PidsReader::VisitProcesses(procfs::FileReader& reader, bool with_descendants,
                                               absl::FunctionRef<void(uint64_t pid)> visit) {
  const uint64_t faults_before = reader.fault_count();
  if (!is_unfinished()) {
    if (removed_ || !VisitOwnProcesses(reader, members_, visit)) return Visited::kNone;
    if (!with_descendants || !procfs::FileReader::HasSubdirectories(members_)) return Visited::kAll;
    descendants_ = 0;
    is_complete_ = true;
    AddChildren(reader, "");
  }
  for (int visited = 0; visited < kCgroupsPerCall && is_unfinished(); ++visited) {
    const std::string below = std::move(unvisited_.back());
    unvisited_.pop_back();
    const std::string folder = members_.path + below;
    VisitOwnProcesses(reader, folder, visit);
    if (procfs::HasSubdirectories(folder)) AddChildren(reader, below);
  }
  is_complete_ &= reader.fault_count() == faults_before;
  if (is_unfinished()) return Visited::kUnfinished;
  unvisited_.shrink_to_fit();
  return is_complete_ ? Visited::kAll : Visited::kSome;
}

void PidsReader::AddChildren(procfs::FileReader& reader, const std::string& parent) {
  const std::vector<std::string> children = reader.Subdirectories(members_.path + parent);
  if ((descendants_ += children.size()) > kMaxDescendants) {
    reader.AddFault(members_.path, absl::StrCat("it has over ", kMaxDescendants,
                                                " cgroups, so its processes are not counted"));
    unvisited_.clear();
    return;
  }
  for (const std::string& child : children) unvisited_.push_back(absl::StrCat(parent, "/", child));
}

}  // namespace cristat::cgroups
