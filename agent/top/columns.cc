#include "agent/top/columns.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace cristat::top {
namespace {

using enum Field::Total;

// Calls a method of Subject with these arguments.
template <auto kMethod, auto... kArguments>
Value Call(const Subject& subject) {
  const auto number = (subject.*kMethod)(kArguments...);
  return number ? Value{static_cast<double>(*number)} : std::nullopt;
}

constexpr Field kCpu{"cpuCores", Call<&Subject::CpuCores>, kSum};
constexpr Field kCpuRequest{"cpuRequestCores", Call<&Subject::CpuRequestCores>, kSumOfKnown};
constexpr Field kCpuLimit{"cpuLimitCores", Call<&Subject::CpuLimitCores>, kSum};
constexpr Field kThrottled{"throttledRatio", Call<&Subject::ThrottledRatio>, kWorst};
constexpr Field kMemory{"workingSetBytes", Call<&Subject::WorkingSetBytes>, kSum, true};
constexpr Field kMemoryLimit{"memoryLimitBytes", Call<&Subject::MemoryLimitBytes>, kSum, true};
constexpr Field kCpuPressure{"cpuPressureRatio", Call<&Subject::PressureRatio, &Pressures::cpu>,
                             kWorst};
constexpr Field kMemoryPressure{"memoryPressureRatio",
                                Call<&Subject::PressureRatio, &Pressures::memory>, kWorst};
constexpr Field kIoPressure{"ioPressureRatio", Call<&Subject::PressureRatio, &Pressures::io>,
                            kWorst};
constexpr Field kDisk{"diskBytes", Call<&Subject::DiskBytes>, kSum, true};
constexpr Field kDiskLimit{"diskLimitBytes", Call<&Subject::DiskLimitBytes>, kSum, true};
constexpr Field kReceived{
    "rxBytesPerSecond", Call<&Subject::NetworkRate, &BytesPerSecond::received>, kSumOfOwnNetworks};
constexpr Field kSent{"txBytesPerSecond", Call<&Subject::NetworkRate, &BytesPerSecond::sent>,
                      kSumOfOwnNetworks};
constexpr Field kOomKills{"oomKills", Call<&Subject::OomKills>, kSum, true};

constexpr Field kFields[] = {kCpu,         kCpuRequest,  kCpuLimit,       kThrottled,  kMemory,
                             kMemoryLimit, kCpuPressure, kMemoryPressure, kIoPressure, kDisk,
                             kDiskLimit,   kReceived,    kSent,           kOomKills};

template <const Field& kField>
Value Of(const Item& item) {
  return item.Read(kField);
}

template <const Field& kPart, const Field& kWhole>
Value Share(const Item& item) {
  const Value part = item.Read(kPart);
  const Value whole = item.Read(kWhole);
  return part && whole > 0 ? Value(*part / *whole) : Value();
}

Value WorstPressure(const Item& item) {
  return std::max({item.Read(kCpuPressure), item.Read(kMemoryPressure), item.Read(kIoPressure)});
}

std::string AsCores(double value, const Item&) { return CoresText(value); }
std::string AsBytes(double value, const Item&) { return BytesText(value); }
std::string AsWhole(double value, const Item&) { return absl::StrFormat("%.0f", value); }

std::string AsPercent(double value, const Item&) {
  return value < 100 ? absl::StrFormat("%.0f%%", value * 100) : absl::StrFormat("%.0fx", value);
}

std::string AsPressure(double worst, const Item& item) {
  const char* resource = worst < 0.005                         ? ""
                         : worst == item.Read(kCpuPressure)    ? "cpu:"
                         : worst == item.Read(kMemoryPressure) ? "mem:"
                                                               : "io:";
  return resource + AsPercent(worst, item);
}

constexpr Column kColumns[] = {
    {"cpu", "CPU", Of<kCpu>, AsCores, 5, 0},
    {"cpu-request", "CPU/REQ", Share<kCpu, kCpuRequest>, AsPercent, 7, 5},
    {"cpu-limit", "CPU/LIM", Share<kCpu, kCpuLimit>, AsPercent, 7, 3, 0.8, 0.95},
    {"throttled", "THROT", Of<kThrottled>, AsPercent, 5, 4, 0.05, 0.25},
    {"memory", "MEM", Of<kMemory>, AsBytes, 5, 1},
    {"memory-limit", "MEM/LIM", Share<kMemory, kMemoryLimit>, AsPercent, 7, 2, 0.8, 0.95},
    {"pressure", "PRESSURE", WorstPressure, AsPressure, 8, 7, 0.1, 0.4},
    {"disk", "DISK", Of<kDisk>, AsBytes, 5, 8},
    {"rx", "RX/s", Of<kReceived>, AsBytes, 5, 9},
    {"tx", "TX/s", Of<kSent>, AsBytes, 5, 10},
    {"oom", "OOM", Of<kOomKills>, AsWhole, 3, 6, 1, 1},
};

}  // namespace

std::span<const Column> Columns() { return kColumns; }

std::span<const Field> Fields() { return kFields; }

const Column* FindColumn(absl::string_view name) {
  const Column* found = std::ranges::find(kColumns, name, &Column::name);
  return found == std::end(kColumns) ? nullptr : found;
}

std::string BytesText(double bytes) {
  constexpr const char* kUnits[] = {"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};
  size_t unit = 0;
  for (; bytes >= 999.5 && unit + 1 < std::size(kUnits); ++unit) bytes /= 1024;
  return absl::StrFormat("%.*f%s", unit > 0 && bytes < 9.95 ? 1 : 0, bytes, kUnits[unit]);
}

std::string CoresText(double cores) {
  return cores < 9.9995 ? absl::StrFormat("%.0fm", cores * 1000) : absl::StrFormat("%.1f", cores);
}

}  // namespace cristat::top
