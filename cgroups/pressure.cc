#include "cgroups/pressure.h"

namespace cristat::cgroups {

std::optional<Pressures> PressureReader::Read(procfs::FileReader& reader) {
  if (!folder_) return std::nullopt;
  const Pressures pressures{.cpu = reader.Parse(folder_.path, cpu_, procfs::ParsePressure),
                            .memory = reader.Parse(folder_.path, memory_, procfs::ParsePressure),
                            .io = reader.Parse(folder_.path, io_, procfs::ParsePressure)};
  if (pressures == Pressures{}) return std::nullopt;
  return pressures;
}

}  // namespace cristat::cgroups
