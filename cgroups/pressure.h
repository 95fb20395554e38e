#pragma once

#include <optional>

#include "cgroups/layout.h"
#include "cgroups/usage.h"
#include "procfs/file_reader.h"

namespace cristat::cgroups {

class PressureReader {
 public:
  PressureReader(const Layout& layout, absl::string_view cgroup)
      : folder_(layout.Locate(Controller::kPressure, cgroup)) {}

  // Returns nothing if the kernel keeps no pressure values. What `known` has is not read again.
  std::optional<Pressures> Read(procfs::FileReader& reader, const Pressures& known = {});

 private:
  Folder folder_;
  procfs::KeptFile cpu_{"cpu.pressure", procfs::KeptFile::kOftenMissing};
  procfs::KeptFile memory_{"memory.pressure", procfs::KeptFile::kOftenMissing};
  procfs::KeptFile io_{"io.pressure", procfs::KeptFile::kOftenMissing};
};

}  // namespace cristat::cgroups
