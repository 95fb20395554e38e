#include "agent/node/bpf/kernel_types.h"

#include <bpf/btf.h>

#include <algorithm>
#include <memory>

namespace cristat::bpf {
namespace {

std::unique_ptr<btf, decltype(&btf__free)> ReadKernelTypes() {
  return {btf__load_vmlinux_btf(), btf__free};
}

}  // namespace

bool KernelHasFunction(const char* name) {
  const auto types = ReadKernelTypes();
  return types && btf__find_by_name_kind(types.get(), name, BTF_KIND_FUNC) > 0;
}

std::optional<std::vector<uint32_t>> FindEnumerators(std::span<const absl::string_view> names) {
  constexpr uint32_t kMissing = -1;
  const auto types = ReadKernelTypes();
  std::vector<uint32_t> values(names.size(), kMissing);
  for (uint32_t id = 1; types && id < btf__type_cnt(types.get()); ++id) {
    const btf_type* type = btf__type_by_id(types.get(), id);
    if (!btf_is_enum(type)) continue;
    for (const struct btf_enum& item : std::span(btf_enum(type), btf_vlen(type))) {
      const auto name = std::ranges::find(names, btf__name_by_offset(types.get(), item.name_off));
      if (name != names.end()) values[name - names.begin()] = item.val;
    }
  }
  if (std::ranges::count(values, kMissing) > 0) return std::nullopt;
  return values;
}

}  // namespace cristat::bpf
