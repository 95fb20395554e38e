#include "agent/node/collectors/process_list.h"

#include <unistd.h>

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "agent/base/text.h"
#include "agent/model/moment.h"
#include "agent/node/collectors/probe.h"
#include "cgroups/pids.h"

namespace cristat {
namespace {

using Visited = cgroups::PidsReader::Visited;

// Returns an empty list unless all processes are visible.
std::vector<uint64_t> PidsIn(const Host& host, const std::string& cgroup, bool with_descendants,
                             procfs::FileReader& reader) {
  cgroups::PidsReader members(host.layout, cgroup);
  std::vector<uint64_t> pids;
  Visited visited = Visited::kUnfinished;
  while (visited == Visited::kUnfinished && pids.size() <= ProcessList::kMaxProcesses) {
    visited = members.VisitProcesses(reader, with_descendants,
                                     [&](uint64_t pid) { pids.push_back(pid); });
  }
  const bool is_whole = visited == Visited::kAll && pids.size() <= ProcessList::kMaxProcesses &&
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
  CountersByPid known;
  Count read = 0;
  Count written = 0;
  for (const uint64_t pid : PidsIn(host, cgroup, with_descendants, reader)) {
    const std::string folder = absl::StrCat(host.proc_root, "/", pid);
    const auto stat = reader.Parse(folder, "stat", procfs::ParseProcessStat);
    if (!stat && reader.gone()) continue;
    if (!stat) return std::nullopt;
    list.largest.push_back(
        {pid, ValidUtf8(stat->name),
         procfs::Multiply(stat->resident_pages, static_cast<uint64_t>(getpagesize()))});
    Counters& counters = known[pid] = {stat->started_ns, stat->parent, stat->cpu_ns.value_or(0)};
    const auto& io = counters.io = reader.Parse(folder, "io", procfs::ParseProcessIo);
    AddTo(read, io ? io->read_bytes : Count());
    AddTo(written, io ? io->written_bytes : Count());
  }
  if (list.largest.empty()) return std::nullopt;
  AddRates(known, seconds, list.largest);
  KeepLargest(list.largest);
  AddIo(read, written, seconds, list);
  known_ = std::move(known);
  read_at_ = now;
  return list;
}

void ProcessList::AddRates(const CountersByPid& now, double seconds,
                           std::vector<Process>& processes) const {
  // Parents that have reaped a child since the last list. The kernel adds the child's whole I/O to
  // theirs, so they get no I/O rate this time.
  absl::flat_hash_set<uint64_t> reapers;
  for (const auto& [pid, counters] : known_) {
    if (!now.contains(pid)) reapers.insert(counters.parent);
  }
  const double uptime = InSeconds(ReadClock(CLOCK_BOOTTIME));
  for (Process& process : processes) {
    const Counters& counters = now.at(process.pid);
    const auto found = known_.find(process.pid);
    const bool is_new = found == known_.end() || found->second.started_ns != counters.started_ns;
    const Counters before = is_new ? Counters{.io = procfs::ProcessIo()} : found->second;
    // All that a young process has done is recent, so it has rates even in the first list.
    const double age = uptime - static_cast<double>(counters.started_ns.value_or(0)) / 1e9;
    const bool is_young = is_new && age < (seconds > 0 ? seconds : InSeconds(kNewProcessAge));
    if (!is_young && seconds <= 0) continue;
    const double span = is_young ? std::max(age, 0.25) : seconds;
    const auto rate = [span](uint64_t count, uint64_t earlier) {
      return static_cast<uint64_t>(static_cast<double>(*Remainder(count, earlier)) / span);
    };
    process.nano_cores = rate(counters.cpu_ns, before.cpu_ns);
    if (!counters.io || !before.io || reapers.contains(process.pid)) continue;
    process.read_rate = rate(counters.io->read_bytes, before.io->read_bytes);
    process.write_rate = rate(counters.io->written_bytes, before.io->written_bytes);
    process.output_rate = rate(counters.io->output_bytes, before.io->output_bytes);
  }
}

// A child's counts move to the parent that waits for it, so the sum over a container falls only
// when a process is reaped from outside.
void ProcessList::AddIo(Count read, Count written, double seconds, Processes& list) {
  if (!read || !written) return;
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

}  // namespace cristat
