#include "agent/top/columns.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace cristat::top {
namespace {

using v1::Figures;

template <typename Number>
Value If(bool known, Number number) {
  if (!known || !std::isfinite(number)) return std::nullopt;
  return static_cast<double>(number);
}

Value Cpu(const Figures& f) { return If(f.has_cpu_cores(), f.cpu_cores()); }
Value Memory(const Figures& f) { return If(f.has_working_set_bytes(), f.working_set_bytes()); }
Value Share(Value part, double whole) { return part && whole > 0 ? Value(*part / whole) : Value(); }

Value WorstPressure(const Figures& f) {
  return std::max({If(f.has_cpu_pressure_ratio(), f.cpu_pressure_ratio()),
                   If(f.has_memory_pressure_ratio(), f.memory_pressure_ratio()),
                   If(f.has_io_pressure_ratio(), f.io_pressure_ratio())});
}

std::string Cores(double value, const Figures&) { return CoresText(value); }
std::string Bytes(double value, const Figures&) { return BytesText(value); }
std::string Whole(double value, const Figures&) { return absl::StrFormat("%.0f", value); }

std::string Percent(double value, const Figures&) {
  return value < 100 ? absl::StrFormat("%.0f%%", value * 100) : absl::StrFormat("%.0fx", value);
}

std::string Pressure(double worst, const Figures& f) {
  const char* resource = worst < 0.005                        ? ""
                         : worst == f.cpu_pressure_ratio()    ? "cpu:"
                         : worst == f.memory_pressure_ratio() ? "mem:"
                                                              : "io:";
  return resource + Percent(worst, f);
}

constexpr Column kColumns[] = {
    {"cpu", "CPU", Cpu, Cores, 5, 0},
    {"cpu-request", "CPU/REQ",
     [](const Figures& f) { return Share(Cpu(f), f.cpu_request_cores()); }, Percent, 7, 5},
    {"cpu-limit", "CPU/LIM", [](const Figures& f) { return Share(Cpu(f), f.cpu_limit_cores()); },
     Percent, 7, 3, 0.8, 0.95},
    {"throttled", "THROT",
     [](const Figures& f) { return If(f.has_throttled_ratio(), f.throttled_ratio()); }, Percent, 5,
     4, 0.05, 0.25},
    {"memory", "MEM", Memory, Bytes, 5, 1},
    {"memory-limit", "MEM/LIM",
     [](const Figures& f) { return Share(Memory(f), static_cast<double>(f.memory_limit_bytes())); },
     Percent, 7, 2, 0.8, 0.95},
    {"pressure", "PRESSURE", WorstPressure, Pressure, 8, 7, 0.1, 0.4},
    {"disk", "DISK", [](const Figures& f) { return If(f.has_disk_bytes(), f.disk_bytes()); }, Bytes,
     5, 8},
    {"rx", "RX/s",
     [](const Figures& f) {
       return If(f.has_received_bytes_per_second(), f.received_bytes_per_second());
     },
     Bytes, 5, 9},
    {"tx", "TX/s",
     [](const Figures& f) { return If(f.has_sent_bytes_per_second(), f.sent_bytes_per_second()); },
     Bytes, 5, 10},
    {"oom", "OOM", [](const Figures& f) { return If(f.has_oom_kills(), f.oom_kills()); }, Whole, 3,
     6, 1, 1},
};

}  // namespace

std::span<const Column> Columns() { return kColumns; }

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
