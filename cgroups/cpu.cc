#include "cgroups/cpu.h"

#include <algorithm>
#include <cmath>

#include "procfs/process.h"

namespace cristat::cgroups {

using procfs::Multiply;
using procfs::ParseCount;
using procfs::ParseKeyed;
using procfs::ParseLimit;

std::optional<CpuUsage> ParseCpuStat(absl::string_view text) {
  CpuUsage cpu;
  Count usage_us, throttled_us, burst_us;
  ParseKeyed(text, {{"usage_usec", &usage_us},
                    {"nr_periods", &cpu.periods},
                    {"nr_throttled", &cpu.throttled_periods},
                    {"throttled_usec", &throttled_us},
                    {"nr_bursts", &cpu.burst_periods},
                    {"burst_usec", &burst_us}});
  const Count usage_ns = Multiply(usage_us, 1000);
  if (!usage_ns) return std::nullopt;
  cpu.usage_ns = *usage_ns;
  cpu.throttled_ns = Multiply(throttled_us, 1000);
  cpu.burst_ns = Multiply(burst_us, 1000);
  return cpu;
}

bool IsWeightOf(uint64_t shares, uint64_t weight) {
  shares = std::clamp<uint64_t>(shares, 2, 262144);
  if (weight == 1 + (shares - 2) * 9999 / 262142) return true;
  // Newer runtimes use a curve that takes the default 1024 to the default 100.
  const double l = std::log2(static_cast<double>(shares));
  const double curved = std::pow(10, (l * l + 125 * l) / 612 - 7.0 / 34);
  return std::abs(static_cast<double>(weight) - curved) < 1.001;
}

CpuReader::CpuReader(const Layout& layout, absl::string_view cgroup)
    : accounting_(layout.Locate(Controller::kCpuacct, cgroup)),
      cpu_(layout.Locate(Controller::kCpu, cgroup)),
      usage_(accounting_.v1() ? "cpuacct.usage" : "cpu.stat") {}

std::optional<CpuUsage> CpuReader::ReadUsage(procfs::FileReader& reader, bool with_throttling) {
  if (!accounting_) return std::nullopt;
  std::optional<CpuUsage> cpu;
  if (!accounting_.v1()) {
    cpu = reader.Parse(accounting_, usage_, ParseCpuStat);
  } else if (const Count usage_ns = reader.Parse(accounting_, usage_, ParseCount)) {
    cpu = {.usage_ns = *usage_ns};
  }
  if (cpu && with_throttling && cpu_.v1()) {
    ParseKeyed(reader.Read(cpu_, throttling_).value_or(""),
               {{"nr_periods", &cpu->periods},
                {"nr_throttled", &cpu->throttled_periods},
                {"throttled_time", &cpu->throttled_ns},
                {"nr_bursts", &cpu->burst_periods},
                {"burst_time", &cpu->burst_ns}});
  }
  return cpu;
}

std::optional<CpuModes> CpuReader::ReadModes(procfs::FileReader& reader) const {
  if (!accounting_) return std::nullopt;
  const bool v1 = accounting_.v1();
  const auto text = reader.Read(accounting_, v1 ? "cpuacct.stat" : "cpu.stat");
  if (!text) return std::nullopt;
  Count user, system;
  ParseKeyed(*text, {{v1 ? "user" : "user_usec", &user}, {v1 ? "system" : "system_usec", &system}});
  const uint64_t unit_ns = v1 ? procfs::kNanosecondsPerTick : 1000;
  return CpuModes{Multiply(user, unit_ns), Multiply(system, unit_ns)};
}

CpuLimits CpuReader::ReadLimits(procfs::FileReader& reader) const {
  if (!cpu_) return {};
  if (cpu_.v1()) {
    return {.quota_us = reader.Parse(cpu_.path, "cpu.cfs_quota_us", ParseLimit),
            .period_us = reader.Parse(cpu_.path, "cpu.cfs_period_us", ParseCount),
            .shares = reader.Parse(cpu_.path, "cpu.shares", ParseCount)};
  }
  CpuLimits limits;
  // Sample: "max 100000".
  absl::string_view max = reader.Read(cpu_.path, "cpu.max").value_or("");
  limits.quota_us = ParseLimit(procfs::TakeWord(max));
  limits.period_us = procfs::TakeCount(max);
  // Weights 1 to 10000 stand for shares 2 to 262144.
  const Count weight = reader.Parse(cpu_.path, "cpu.weight", ParseCount);
  if (weight >= 1U && weight <= 10000U) {
    limits.weight = weight;
    limits.shares = 2 + (*weight - 1) * 262142 / 9999;
  }
  return limits;
}

}  // namespace cristat::cgroups
