#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cgroups/layout.h"
#include "cgroups/usage.h"
#include "procfs/file_reader.h"

namespace cristat::cgroups {

// Reads one cgroup's huge page usage and limits, on v1 or v2.
class HugetlbReader {
 public:
  HugetlbReader(const Layout& layout, absl::string_view cgroup);

  // Returns one entry for each page size.
  std::optional<Hugetlb> Read(procfs::FileReader& reader);

 private:
  void FindPageSizes();

  Folder folder_;
  std::vector<std::string> page_sizes_;
  bool knows_page_sizes_ = false;
};

}  // namespace cristat::cgroups
