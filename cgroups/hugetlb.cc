#include "cgroups/hugetlb.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace cristat::cgroups {

HugetlbReader::HugetlbReader(const Layout& layout, absl::string_view cgroup)
    : folder_(layout.Locate(Controller::kHugetlb, cgroup)) {}

void HugetlbReader::FindPageSizes() {
  page_sizes_.clear();
  knows_page_sizes_ =
      procfs::ListDirectory(folder_.path, [this](int /*fd*/, procfs::DirectoryEntry entry) {
        absl::string_view name = entry.name;  // Such as "hugetlb.2MB.current".
        if (procfs::TakeUntil(name, '.') != "hugetlb") return;
        const absl::string_view page_size = procfs::TakeUntil(name, '.');
        if (name == "current" || name == "usage_in_bytes") page_sizes_.emplace_back(page_size);
      });
  std::ranges::sort(page_sizes_);
}

std::optional<Hugetlb> HugetlbReader::Read(procfs::FileReader& reader) {
  if (folder_ && !knows_page_sizes_) FindPageSizes();
  Hugetlb all;
  for (const std::string& page_size : page_sizes_) {
    const auto file = [&](const char* name) {
      return absl::StrCat("hugetlb.", page_size, ".", name);
    };
    const auto read = [&](const char* name, Count (*parser)(absl::string_view)) {
      return reader.Parse(folder_, file(name), parser);
    };
    HugePages pages{.page_size = page_size};
    pages.usage = read(folder_.v1() ? "usage_in_bytes" : "current", procfs::ParseCount);
    if (!pages.usage) continue;
    pages.limit = read(folder_.v1() ? "limit_in_bytes" : "max", procfs::ParseLimit);
    if (folder_.v1()) {
      pages.limit_hits = read("failcnt", procfs::ParseCount);
    } else {
      procfs::ParseKeyed(reader.Read(folder_, file("events")).value_or(""),
                         {{"max", &pages.limit_hits}});
    }
    all.push_back(std::move(pages));
  }
  if (all.empty()) return std::nullopt;
  return all;
}

}  // namespace cristat::cgroups
