#include "cgroups/memory.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "cgroups/paths.h"
#include "procfs/mounts.h"
#include "procfs/process.h"

namespace cristat::cgroups {

using procfs::ParseCount;
using procfs::ParseKeyed;
using procfs::ParseLimit;

MemoryUsage ParseMemoryStat(absl::string_view text, Version version) {
  MemoryUsage memory;
  if (version == Version::kV1) {
    ParseKeyed(text, {{"pgfault", &memory.own_page_faults},
                      {"pgmajfault", &memory.own_major_page_faults},
                      {"total_cache", &memory.cache},
                      {"total_rss", &memory.rss},
                      {"total_mapped_file", &memory.mapped_file},
                      {"total_dirty", &memory.dirty},
                      {"total_writeback", &memory.writeback},
                      {"total_workingset_refault_anon", &memory.anonymous_refaults},
                      {"total_workingset_refault_file", &memory.file_refaults},
                      {"total_swap", &memory.swap},
                      {"total_pgfault", &memory.page_faults},
                      {"total_pgmajfault", &memory.major_page_faults},
                      {"total_inactive_file", &memory.inactive_file},
                      {"total_active_file", &memory.active_file}});
    return memory;
  }
  ParseKeyed(text, {{"anon", &memory.rss},
                    {"file", &memory.cache},
                    {"kernel", &memory.kernel},
                    {"file_mapped", &memory.mapped_file},
                    {"file_dirty", &memory.dirty},
                    {"file_writeback", &memory.writeback},
                    {"inactive_file", &memory.inactive_file},
                    {"active_file", &memory.active_file},
                    {"slab_reclaimable", &memory.reclaimable_slab},
                    {"workingset_refault_anon", &memory.anonymous_refaults},
                    {"workingset_refault_file", &memory.file_refaults},
                    {"pgscan", &memory.scanned_pages},
                    {"pgsteal", &memory.reclaimed_pages},
                    {"pgfault", &memory.page_faults},
                    {"pgmajfault", &memory.major_page_faults}});
  memory.own_page_faults = memory.page_faults;
  memory.own_major_page_faults = memory.major_page_faults;
  return memory;
}

MemoryReader::MemoryReader(const Layout& layout, absl::string_view cgroup)
    : folder_(layout.Locate(Controller::kMemory, cgroup)),
      is_root_(cgroup == "/"),
      usage_(folder_.v1() ? "memory.usage_in_bytes" : "memory.current"),
      peak_(folder_.v1() ? "memory.max_usage_in_bytes" : "memory.peak") {}

Count MemoryReader::ReadTotal(procfs::FileReader& reader) {
  return folder_ ? reader.Parse(folder_, usage_, ParseCount) : std::nullopt;
}

std::optional<MemoryUsage> MemoryReader::ReadUsage(procfs::FileReader& reader, Count total,
                                                   bool read_often) {
  const bool is_v2_root = !total && is_root_ && folder_ && !folder_.v1() && reader.gone();
  if (!total && !is_v2_root) return std::nullopt;

  stat_.set_read_often(read_often);
  swap_.set_read_often(read_often);
  auto memory = reader.Parse(folder_, stat_, [this](absl::string_view text) {
    return text.empty() ? std::nullopt : std::optional(ParseMemoryStat(text, folder_.version));
  });
  if (!memory) return std::nullopt;
  if (is_v2_root) {  // No memory.current here, so count as the v1 root does.
    if (!memory->rss || !memory->cache) return std::nullopt;
    total = *memory->rss + *memory->cache;
  }
  memory->usage = *total;
  if (!folder_.v1()) memory->swap = reader.Parse(folder_, swap_, ParseCount);
  return memory;
}

Count MemoryReader::ReadPeak(procfs::FileReader& reader, bool read_often) {
  const Count peak = folder_ ? reader.Parse(folder_, peak_, ParseCount) : std::nullopt;
  if (!read_often) peak_.Close();
  return peak;
}

Count MemoryReader::ReadKernel(procfs::FileReader& reader) const {
  return folder_.v1() ? reader.Parse(folder_, "memory.kmem.usage_in_bytes", ParseCount)
                      : ReadKey(reader, "memory.stat", "kernel");
}

MemoryEvents MemoryReader::ReadEvents(procfs::FileReader& reader) const {
  if (folder_.v1()) return {.max = reader.Parse(folder_, "memory.failcnt", ParseCount)};
  MemoryEvents events;
  if (!folder_) return events;
  ParseKeyed(reader.Read(folder_, "memory.events").value_or(""),
             {{"high", &events.high}, {"max", &events.max}});
  return events;
}

// Under memory.oom.group, which kubelet sets, the kernel kills all of a container's processes and
// counts each, the first one twice. The cgroup is mostly gone before that count can be read, and
// all that is left is the runtime's word for one kill. So such a death always counts as one.
Count MemoryReader::CountOomKills(procfs::FileReader& reader, const char* events) const {
  if (folder_.v1()) return ReadKey(reader, "memory.oom_control", "oom_kill");
  const Count kills = ReadKey(reader, events, "oom_kill");
  if (kills <= 1U || reader.Parse(folder_, "memory.oom.group", ParseCount) != 1U ||
      ReadKey(reader, "memory.events.local", "oom_kill") <= 0U) {
    return kills;
  }
  // Linux has counted whole groups since 5.17.
  return std::max(ReadKey(reader, "memory.events.local", "oom_group_kill"), Count(1));
}

Count MemoryReader::ReadOomKills(procfs::FileReader& reader) const {
  return CountOomKills(reader, "memory.events");
}

Count MemoryReader::ReadOwnOomKills(procfs::FileReader& reader) const {
  return CountOomKills(reader, "memory.events.local");
}

Count MemoryReader::ReadKey(procfs::FileReader& reader, const char* file,
                            absl::string_view key) const {
  Count value;
  if (folder_) ParseKeyed(reader.Read(folder_, file).value_or(""), {{key, &value}});
  return value;
}

MemoryLimits MemoryReader::ReadLimits(procfs::FileReader& reader) const {
  if (!folder_) return {};
  const auto limit = [&](const char* v1_name, const char* v2_name) {
    return reader.Parse(folder_.path, folder_.v1() ? v1_name : v2_name, ParseLimit);
  };
  return {.limit = limit("memory.limit_in_bytes", "memory.max"),
          .swap_limit = limit("memory.memsw.limit_in_bytes", "memory.swap.max"),
          .reservation = limit("memory.soft_limit_in_bytes", "memory.min")};
}

Count OwnMemoryLimit() {
  procfs::FileReader reader;
  const std::string memberships(reader.Read("/proc/self", "cgroup").value_or(""));
  uint64_t lowest = kUnlimited;
  // A container may see the node's hierarchy as well as its own part, so every mount is tried.
  for (const procfs::Mount& mount :
       procfs::ParseMounts(reader.Read("/proc/self", "mountinfo").value_or(""))) {
    const bool is_v1 = mount.type == "cgroup" && mount.Option("memory");
    if (!is_v1 && mount.type != "cgroup2") continue;
    const auto own = procfs::ParseProcessCgroup(memberships, is_v1 ? "memory" : "");
    if (!own || !procfs::IsWithin(*own, mount.root)) continue;
    const std::string folder =
        absl::StrCat(mount.mount_point, own->substr(absl::StripSuffix(mount.root, "/").size()));
    for (absl::string_view at = folder; at.size() > 1 && procfs::IsWithin(at, mount.mount_point);
         at = ParentOf(at)) {
      const Count limit =
          reader.Parse(at, is_v1 ? "memory.limit_in_bytes" : "memory.max", ParseLimit);
      lowest = std::min(lowest, limit.value_or(lowest));
    }
  }
  return lowest == kUnlimited ? std::nullopt : std::optional(lowest);
}

}  // namespace cristat::cgroups
