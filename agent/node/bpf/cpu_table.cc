#include "agent/node/bpf/cpu_table.h"

#include "agent/node/bpf/loading.h"
// The program's header needs the records' types.
#include "agent/node/bpf/cpu.skel.h"

namespace cristat::bpf {

absl::StatusOr<std::unique_ptr<CpuTable>> CpuTable::Load(const cgroups::Layout& layout) {
  using enum cgroups::Controller;
  if (absl::Status status = CheckMounted(layout, kCpuacct); !status.ok()) return status;
  std::vector controllers{kCpuacct};
  if (layout.MountPointsOf({kCpuacct, kCpu}).size() > 1) controllers.push_back(kCpu);
  const bool is_v2 = HierarchyOf(layout, kCpuacct) == kUnified;
  if (absl::Status status = CheckFewCpus(); !is_v2 && !status.ok()) return status;
  auto table =
      Make<CpuTable>(layout, controllers,
                     LoadWalk<cpu_bpf>([&](cpu_bpf& object) { object.rodata->is_v2 = is_v2; }),
                     is_v2 ? "cpu.stat" : nullptr);
  if (table.ok()) (*table)->is_v2_ = is_v2;
  return table;
}

std::optional<Timed<cgroups::CpuUsage>> CpuTable::Find(const Slot* slot, bool with_throttling) {
  auto* record = RecordOf<CpuRecord>(slot);
  if (record == nullptr) return std::nullopt;
  record->skips_throttling = !is_v2_ && !with_throttling;
  const bool has_throttling = record->throttling_sweep == sweep();
  if (with_throttling && !has_throttling) return std::nullopt;
  // A counter must not fall when the file, which has microseconds on v2, takes over.
  const auto as_in_file = [this](uint64_t ns) { return is_v2_ ? ns / 1000 * 1000 : ns; };
  cgroups::CpuUsage usage{.usage_ns = as_in_file(record->usage_ns)};
  if (has_throttling && (is_v2_ || with_throttling)) {
    usage.periods = static_cast<uint32_t>(record->periods);
    usage.throttled_periods = static_cast<uint32_t>(record->throttled_periods);
    usage.throttled_ns = as_in_file(record->throttled_ns);
    usage.burst_periods = static_cast<uint32_t>(record->burst_periods);
    usage.burst_ns = as_in_file(record->burst_ns);
  }
  return {{usage, is_v2_ ? flushed_at() : TimeOf(record->stamp)}};
}

}  // namespace cristat::bpf
