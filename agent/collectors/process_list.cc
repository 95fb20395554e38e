#include "agent/collectors/process_list.h"

#include <unistd.h>

#include <vector>

#include "absl/strings/str_cat.h"
#include "agent/base/text.h"
#include "agent/collectors/probe.h"
#include "agent/model/moment.h"
#include "cgroups/pids.h"
#include "procfs/process.h"

namespace cristat {
namespace {

// Returns none if it cannot see them all.
std::vector<uint64_t> PidsIn(const Host& host, const std::string& cgroup, bool with_descendants,
                             procfs::FileReader& reader) {
  using Visited = cgroups::PidsReader::Visited;
  cgroups::PidsReader members(host.layout, cgroup);
  std::vector<uint64_t> pids;
  Visited visited = Visited::kUnfinished;
  while (visited == Visited::kUnfinished && pids.size() <= ProcessList::kMostProcesses) {
    visited = members.VisitProcesses(reader, with_descendants,
                                     [&](uint64_t pid) { pids.push_back(pid); });
  }
  const bool is_whole = visited == Visited::kAll && pids.size() <= ProcessList::kMostProcesses &&
                        std::ranges::count(pids, 0) == 0;
  if (!is_whole) pids.clear();
  return pids;
}

}  // namespace

std::optional<Processes> ProcessList::Read(const Host& host, const std::string& cgroup,
                                           bool with_descendants, procfs::FileReader& reader) {
  const MonoTime now = MonoNow();
  const double seconds = read_at_ ? InSeconds(now - *read_at_) : 0;
  Processes list;
  absl::flat_hash_map<uint64_t, Counters> known;
  Count read = 0;
  Count written = 0;
  for (const uint64_t pid : PidsIn(host, cgroup, with_descendants, reader)) {
    const std::string folder = absl::StrCat(host.proc_root, "/", pid);
    const auto stat = reader.Parse(folder, "stat", procfs::ParseProcessStat);
    if (!stat && reader.gone()) continue;
    if (!stat) return std::nullopt;
    Process process{pid, ValidUtf8(stat->name),
                    procfs::Multiply(stat->resident_pages, static_cast<uint64_t>(getpagesize()))};
    const Counters& counters = known[pid] = {stat->started_ns, stat->cpu_ns.value_or(0)};
    const auto before = known_.find(pid);
    const bool is_new = before == known_.end() || before->second.started_ns != counters.started_ns;
    if (seconds > 0) {
      const Count used = Remainder(counters.cpu_ns, is_new ? 0 : before->second.cpu_ns);
      process.nano_cores = static_cast<uint64_t>(static_cast<double>(*used) / seconds);
    }
    if (const auto io = reader.Parse(folder, "io", procfs::ParseProcessIo)) {
      process.read_bytes = io->read_bytes;
      process.written_bytes = io->written_bytes;
    }
    AddTo(read, process.read_bytes);
    AddTo(written, process.written_bytes);
    list.largest.push_back(std::move(process));
  }
  if (list.largest.empty()) return std::nullopt;
  KeepLargest(list.largest);
  AddIo(read, written, seconds, list);
  known_ = std::move(known);
  read_at_ = now;
  return list;
}

// A child's counts move to the parent that waits for it, so the sum over a container falls only
// when a process is reaped from outside.
void ProcessList::AddIo(Count read, Count written, double seconds, Processes& list) {
  if (read && written) {
    const uint64_t more_read = *Remainder(read, listed_read_.value_or(0));
    const uint64_t more_written = *Remainder(written, listed_written_.value_or(0));
    if (listed_read_ && seconds > 0) {
      list.rate = {static_cast<double>(more_read) / seconds,
                   static_cast<double>(more_written) / seconds};
    }
    listed_read_ = read;
    listed_written_ = written;
    list.read_bytes = read_ = read_.value_or(0) + more_read;
    list.written_bytes = written_ = written_.value_or(0) + more_written;
  }
}

}  // namespace cristat
