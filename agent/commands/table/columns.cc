#include "agent/commands/table/columns.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "agent/base/units.h"
#include "agent/commands/table/report.h"

namespace cristat::table {
namespace {

using enum Figure;

template <Figure kFigure>
Value Of(const Row& row) {
  return row.figures[kFigure];
}

template <Figure kFigure>
Value PeakOf(const Row& row) {
  return row.Peak(kFigure);
}

template <Figure kFigure>
Value IncreaseOf(const Row& row) {
  return row.stats ? row.stats->increases[kFigure] : Value();
}

template <Figure kPart, Figure kWhole>
Value Share(const Row& row) {
  return row.figures.Share(kPart, kWhole);
}

Value WorstPressure(const Row& row) {
  return std::max({Of<kCpuPressure>(row), Of<kMemoryPressure>(row), Of<kIoPressure>(row)});
}

// The middle of the highest bucket may lie above the highest value.
Value CpuPercentile(const Row& row) {
  const Value units = row.stats ? row.stats->cpu.Quantile(0.95) : Value();
  if (!units || !row.Peak(kCpu)) return std::nullopt;
  return std::min(*units * InfoOf(kCpu).unit, *row.Peak(kCpu));
}

std::string AsCores(double value, const Row&) { return CoresText(value); }
std::string AsBytes(double value, const Row&) { return BytesText(value); }
std::string AsWhole(double value, const Row&) { return absl::StrFormat("%.0f", value); }
std::string AsPercent(double value, const Row&) { return PercentText(value); }

std::string AsPressure(double worst, const Row& row) {
  const char* resource = worst < 0.005                       ? ""
                         : worst == Of<kCpuPressure>(row)    ? "cpu:"
                         : worst == Of<kMemoryPressure>(row) ? "mem:"
                                                             : "io:";
  return resource + PercentText(worst);
}

// Sorts the pods that do not run first.
Value IsNotRunning(const Row& row) {
  if (row.entity == nullptr || row.entity->status.empty()) return std::nullopt;
  return row.entity->status == "Running" ? 0 : 1;
}

std::string AsStatus(double /*value*/, const Row& row) { return AsWord(row.entity->status); }

constexpr size_t kNodeColumns = 6;

constexpr Column kTopColumns[] = {
    {"cpu", "CPU", Of<kCpu>, AsCores, kCpu, 5, 1},
    {"cpu-request", "CPU/REQ", Share<kCpu, kCpuRequest>, AsPercent, kCpu, 7, 10},
    {"cpu-limit", "CPU/LIM", Share<kCpu, kCpuLimit>, AsPercent, kCpu, 7, 7, 0.8, 0.95},
    {"throttled", "THROT", Of<kRecentThrottled>, AsPercent, kThrottled, 5, 4, 0.05, 0.25},
    {"memory", "MEM", Of<kWorkingSet>, AsBytes, kWorkingSet, 5, 2},
    {"memory-limit", "MEM/LIM", Share<kWorkingSet, kMemoryLimit>, AsPercent, kWorkingSet, 7, 3, 0.8,
     0.95},
    {"pressure", "PRESSURE", WorstPressure, AsPressure, kCpuPressure, 8, 6, 0.1, 0.4},
    {"disk", "DISK", Of<kDisk>, AsBytes, kDisk, 5, 12},
    {"rx", "RX/s", Of<kReceiveRate>, AsBytes, kReceiveRate, 5, 13},
    {"tx", "TX/s", Of<kSendRate>, AsBytes, kSendRate, 5, 14},
    {"oom", "OOM", Of<kOomKills>, AsWhole, kOomKills, 3, 0, 1, 1},
    {"read", "READ/s", Of<kReadRate>, AsBytes, kReadRate, 6, 11},
    {"write", "WRITE/s", Of<kWriteRate>, AsBytes, kWriteRate, 7, 5},
    {"cpu-peak", "CPU-MAX", Of<kCpuPeak>, AsCores, kCpu, 7, 9},
    {"memory-peak", "MEM-MAX", Of<kWorkingSetPeak>, AsBytes, kWorkingSet, 7, 8},
    {"wait", "WAIT", Of<kCpuWait>, AsCores, kCpuWait, 5, 9, 0.1, 0.5},
    {"restarts", "RESTARTS", Of<kRestarts>, AsWhole, kRestarts, 8, 6, 1},
    {"status", "STATUS", IsNotRunning, AsStatus, kRestarts, 16, 9, 1},

    {"cpu-allocatable", "CPU-ALLOC", Of<kCpuAllocatable>, AsCores, kCpu, 9},
    {"cpu-requested", "CPU-REQ", Of<kCpuRequest>, AsCores, kCpu, 7},
    {"cpu-used", "CPU-USED", Of<kCpu>, AsCores, kCpu, 8},
    {"memory-allocatable", "MEM-ALLOC", Of<kMemoryAllocatable>, AsBytes, kWorkingSet, 9},
    {"memory-requested", "MEM-REQ", Of<kMemoryRequest>, AsBytes, kWorkingSet, 7},
    {"memory-used", "MEM-USED", Of<kWorkingSet>, AsBytes, kWorkingSet, 8},
};

constexpr Column kHistoryColumns[] = {
    {"cpu", "CPU", Of<kCpu>, AsCores, kCpu},
    {"cpu-p95", "CPU-P95", CpuPercentile, AsCores, kCpu},
    {"cpu-peak", "CPU-MAX", PeakOf<kCpu>, AsCores, kCpu},
    {"throttled", "THROT", Of<kThrottled>, AsPercent, kThrottled},
    {"memory", "MEM", Of<kWorkingSet>, AsBytes, kWorkingSet},
    {"memory-peak", "MEM-MAX", PeakOf<kWorkingSet>, AsBytes, kWorkingSet},
    {"memory-limit", "MAX/LIM", Share<kWorkingSetPeak, kMemoryLimit>, AsPercent, kWorkingSet},
    {"disk", "DISK-MAX", PeakOf<kDisk>, AsBytes, kDisk},
    {"read", "READ", IncreaseOf<kRead>, AsBytes, kReadRate},
    {"write", "WRITTEN", IncreaseOf<kWritten>, AsBytes, kWriteRate},
    {"oom", "OOM", IncreaseOf<kOomKills>, AsWhole, kWorkingSet},
};

}  // namespace

std::span<const Column> TopColumns(Entity::Kind listed) {
  return {kTopColumns, std::size(kTopColumns) - (listed == Entity::Kind::kNode ? 0 : kNodeColumns)};
}

std::span<const Column> HistoryColumns() { return kHistoryColumns; }

const Column* FindColumn(std::span<const Column> columns, absl::string_view name) {
  const auto found = std::ranges::find(columns, name, &Column::name);
  return found == columns.end() ? nullptr : &*found;
}

std::string FigureText(Figure figure, double value) {
  if (figure == kCpu || figure == kCpuLimit) return CoresText(value);
  return InfoOf(figure).unit < 1 ? PercentText(value) : BytesText(value);
}

}  // namespace cristat::table
