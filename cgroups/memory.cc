#include "cgroups/memory.h"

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
                      {"total_swap", &memory.swap},
                      {"total_pgfault", &memory.page_faults},
                      {"total_pgmajfault", &memory.major_page_faults},
                      {"total_inactive_file", &memory.inactive_file},
                      {"total_active_file", &memory.active_file}});
    return memory;
  }
  ParseKeyed(text, {{"anon", &memory.rss},
                    {"file", &memory.cache},
                    {"file_mapped", &memory.mapped_file},
                    {"inactive_file", &memory.inactive_file},
                    {"active_file", &memory.active_file},
                    {"slab_reclaimable", &memory.reclaimable_slab},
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
      events_(folder_.v1() ? "memory.oom_control" : "memory.events",
              procfs::KeptFile::kOftenMissing) {}

std::optional<MemoryUsage> MemoryReader::ReadUsage(procfs::FileReader& reader,
                                                   bool with_oom_kills) {
  if (!folder_) return std::nullopt;
  Count usage = reader.Parse(folder_.path, usage_, ParseCount);
  const bool is_v2_root = !usage && is_root_ && !folder_.v1() && reader.gone();
  if (!usage && !is_v2_root) return std::nullopt;

  auto memory = reader.Parse(folder_.path, stat_, [this](absl::string_view text) {
    return text.empty() ? std::nullopt : std::optional(ParseMemoryStat(text, folder_.version));
  });
  if (!memory) return std::nullopt;
  if (is_v2_root) {  // It has no memory.current; this is how v1's root counts.
    if (!memory->rss || !memory->cache) return std::nullopt;
    usage = *memory->rss + *memory->cache;
  }
  memory->usage = *usage;
  if (!folder_.v1()) memory->swap = reader.Parse(folder_.path, swap_, ParseCount);
  if (with_oom_kills) {
    ParseKeyed(reader.Read(folder_.path, events_).value_or(""), {{"oom_kill", &memory->oom_kills}});
  }
  return memory;
}

std::optional<MemoryDetail> MemoryReader::ReadDetail(procfs::FileReader& reader) const {
  if (!folder_) return std::nullopt;
  const auto count = [&](const char* name) { return reader.Parse(folder_.path, name, ParseCount); };
  MemoryDetail detail;
  if (folder_.v1()) {
    detail = {.peak = count("memory.max_usage_in_bytes"),
              .kernel = count("memory.kmem.usage_in_bytes"),
              .limit_hits = count("memory.failcnt")};
  } else {
    detail.peak = count("memory.peak");
    ParseKeyed(reader.Read(folder_.path, "memory.events").value_or(""),
               {{"max", &detail.limit_hits}});
    ParseKeyed(reader.Read(folder_.path, "memory.stat").value_or(""), {{"kernel", &detail.kernel}});
  }
  ParseKeyed(reader.Read(folder_.path, folder_.v1() ? "memory.oom_control" : "memory.events.local")
                 .value_or(""),
             {{"oom_kill", &detail.own_oom_kills}});
  if (detail == MemoryDetail{}) return std::nullopt;
  return detail;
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

}  // namespace cristat::cgroups
