#include "cgroups/pressure.h"

namespace cristat::cgroups {

std::optional<Pressures> PressureReader::Read(procfs::FileReader& reader, const Pressures& known) {
  if (!folder_) return std::nullopt;
  const auto read = [&](const std::optional<procfs::Pressure>& pressure, procfs::KeptFile& file) {
    return pressure ? pressure : reader.Parse(folder_, file, procfs::ParsePressure);
  };
  const Pressures pressures{.cpu = read(known.cpu, cpu_),
                            .memory = read(known.memory, memory_),
                            .io = read(known.io, io_)};
  if (pressures == Pressures{}) return std::nullopt;
  return pressures;
}

}  // namespace cristat::cgroups
