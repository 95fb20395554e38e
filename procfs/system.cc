#include "procfs/system.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "procfs/process.h"

namespace cristat::procfs {

std::optional<KernelStat> ParseKernelStat(absl::string_view text) {
  absl::string_view totals = TakeLine(text);
  if (TakeWord(totals) != "cpu") return std::nullopt;
  const auto ticks = TakeCounts<7>(totals);
  if (!ticks) return std::nullopt;
  const auto [user, nice, system, idle, iowait, irq, softirq] = *ticks;
  KernelStat stat{.user_ns = (user + nice) * kNanosecondsPerTick,
                  .system_ns = (system + irq + softirq) * kNanosecondsPerTick};
  ParseKeyed(text, {{"btime", &stat.boot_time_s}});
  while (absl::StartsWith(TakeLine(text), "cpu")) ++stat.cpus;
  return stat;
}

std::optional<MemoryInfo> ParseMemoryInfo(absl::string_view text) {
  MemoryInfo info;
  Count total, buffers, swap_free;
  const std::initializer_list<KeyedField> fields = {{"MemTotal:", &total},
                                                    {"Buffers:", &buffers},
                                                    {"Cached:", &info.cache},
                                                    {"AnonPages:", &info.anonymous},
                                                    {"Mapped:", &info.mapped},
                                                    {"Active(file):", &info.active_file},
                                                    {"Inactive(file):", &info.inactive_file},
                                                    {"SwapTotal:", &info.swap_total},
                                                    {"SwapFree:", &swap_free}};
  ParseKeyed(text, fields);
  for (const KeyedField& field : fields) *field.value = Multiply(*field.value, 1024);
  if (!total) return std::nullopt;
  info.total = *total;
  if (info.cache) *info.cache += buffers.value_or(0);
  if (info.swap_total && swap_free) {
    info.swap_used = *info.swap_total - std::min(*info.swap_total, *swap_free);
  }
  return info;
}

// Sample: "0.20 0.18 0.12 1/80 11206".
std::optional<Load> ParseLoad(absl::string_view text) {
  const auto average1 = ParseDecimal(TakeWord(text));
  const auto average5 = ParseDecimal(TakeWord(text));
  const auto average15 = ParseDecimal(TakeWord(text));
  TakeUntil(text, '/');
  const Count tasks = TakeCount(text);
  if (!average1 || !average5 || !average15 || !tasks) return std::nullopt;
  return Load{*average1, *average5, *average15, *tasks};
}

std::vector<Disk> ParseDisks(absl::string_view text) {
  std::vector<Disk> disks;
  for (absl::string_view line : Lines(text)) {
    const auto number = TakeCounts<2>(line);
    const absl::string_view name = TakeWord(line);
    const auto columns = TakeCounts<11>(line);
    if (!number || !columns) continue;
    const auto& c = *columns;
    disks.push_back(
        {{static_cast<uint32_t>(number->front()), static_cast<uint32_t>(number->back())},
         std::string{name},
         {c[0], c[1], c[2], c[3]},
         {c[4], c[5], c[6], c[7]},
         c[8],
         c[9],
         c[10]});
  }
  return disks;
}

CpuTopology ReadCpuTopology(FileReader& reader, const std::string& folder) {
  std::set<std::string> cores, sockets;
  for (const std::string& cpu : reader.Subdirectories(folder)) {
    const std::string topology = absl::StrCat(folder, "/", cpu, "/topology");
    // The threads of one core all have the same list, and a CPU that is offline has none.
    if (const auto list = reader.Read(topology, "thread_siblings_list")) cores.emplace(*list);
    if (const auto id = reader.Read(topology, "physical_package_id")) sockets.emplace(*id);
  }
  if (sockets.empty() || cores.empty()) return {};
  return {cores.size(), sockets.size()};
}

absl::string_view ParseOsName(absl::string_view text) {
  for (absl::string_view line : Lines(text)) {
    if (absl::ConsumePrefix(&line, "PRETTY_NAME="))
      return absl::StripSuffix(absl::StripPrefix(line, "\""), "\"");
  }
  return "";
}

}  // namespace cristat::procfs
