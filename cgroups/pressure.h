#pragma once

#include <optional>

#include "cgroups/layout.h"
#include "cgroups/usage.h"
#include "procfs/file_reader.h"

namespace cristat::cgroups {

// Reads one cgroup's pressure stall information (PSI), which only the v2 hierarchy has.
class PressureReader {
 public:
  PressureReader(const Layout& layout, absl::string_view cgroup)
      : folder_(layout.Locate(Controller::kPressure, cgroup)) {}

  // Returns nullopt if the kernel has no PSI. Resources that are set in `known` are copied, not
  // read.
  std::optional<Pressures> Read(procfs::FileReader& reader, const Pressures& known = {});

 private:
  Folder folder_;
  procfs::KeptFile cpu_{"cpu.pressure", procfs::KeptFile::kOftenMissing};
  procfs::KeptFile memory_{"memory.pressure", procfs::KeptFile::kOftenMissing};
  procfs::KeptFile io_{"io.pressure", procfs::KeptFile::kOftenMissing};
};

}  // namespace cristat::cgroups
