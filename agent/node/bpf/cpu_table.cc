#include "agent/node/bpf/cpu_table.h"

#include "agent/node/bpf/cgroup_iterator.h"
// The program's header needs the records' types.
#include "agent/node/bpf/cpu.skel.h"

namespace cristat::bpf {
namespace {

using cgroups::Controller;

class LoadedCpuTable final : public CpuTable {
 public:
  LoadedCpuTable(const cgroups::Layout& layout, const std::vector<Controller>& controllers,
                 Object<cpu_bpf> object)
      : CpuTable(layout, controllers, bpf_map__fd(object->maps.slots)),
        object_(std::move(object)),
        is_v2_(object_->rodata->is_v2),
        iterator_(object_->bss->walk) {}

  absl::Status AddHierarchy(const std::string& mount_point) {
    return iterator_.AddHierarchy(object_->progs.cristat_cpu, mount_point);
  }

  std::optional<Timed<cgroups::CpuUsage>> Find(const Slot* slot,
                                               bool with_throttling) const override {
    if (!WasSwept(slot)) return std::nullopt;
    const CpuRecord& record = object_->bss->records[slot->index];
    const bool has_throttling = record.throttling_sweep == sweep();
    if (record.stamp.sweep != sweep() || (with_throttling && !has_throttling)) return std::nullopt;
    // A counter must not fall when the file, which has microseconds on v2, takes over.
    const auto as_in_file = [this](uint64_t ns) { return is_v2_ ? ns / 1000 * 1000 : ns; };
    cgroups::CpuUsage usage{.usage_ns = as_in_file(record.usage_ns)};
    if (has_throttling && (is_v2_ || with_throttling)) {
      usage.periods = static_cast<uint32_t>(record.periods);
      usage.throttled_periods = static_cast<uint32_t>(record.throttled_periods);
      usage.throttled_ns = as_in_file(record.throttled_ns);
      usage.burst_periods = static_cast<uint32_t>(record.burst_periods);
      usage.burst_ns = as_in_file(record.burst_ns);
    }
    return {{usage, is_v2_ ? flushed_at_ : iterator_.TimeOf(record.stamp)}};
  }

 private:
  int Iterate(procfs::FileReader& reader) override {
    flushed_at_ = Instant::Now();
    const int error = is_v2_ ? Flush(reader, "cpu.stat") : 0;
    return error != 0 ? error : iterator_.Run(sweep(), slots_version());
  }

  const Object<cpu_bpf> object_;
  const bool is_v2_;
  CgroupIterator iterator_;
  Instant flushed_at_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<CpuTable>> CpuTable::Load(const cgroups::Layout& layout) {
  std::vector<Controller> controllers{Controller::kCpuacct};
  if (absl::Status status = CheckMounted(layout, Controller::kCpuacct); !status.ok()) return status;
  const cgroups::Hierarchy& accounting = *layout.Find(Controller::kCpuacct);
  const auto& quotas = layout.Find(Controller::kCpu);
  if (quotas && quotas->mount_point != accounting.mount_point) {
    controllers.push_back(Controller::kCpu);
  }
  auto object = bpf::Load<cpu_bpf>([&](cpu_bpf& program) {
    program.rodata->is_v2 = accounting.version == cgroups::Version::kV2;
  });
  if (!object.ok()) return object.status();
  auto table = std::make_unique<LoadedCpuTable>(layout, controllers, *std::move(object));
  for (const Controller controller : controllers) {
    absl::Status status = table->AddHierarchy(layout.Find(controller)->mount_point);
    if (!status.ok()) return status;
  }
  return table;
}

}  // namespace cristat::bpf
