#include "agent/node/bpf/pids_table.h"

#include "agent/node/bpf/loading.h"
// The program's header needs the records' types.
#include "agent/node/bpf/pids.skel.h"

namespace cristat::bpf {

absl::StatusOr<std::unique_ptr<PidsTable>> PidsTable::Load(const cgroups::Layout& layout) {
  constexpr auto kPids = cgroups::Controller::kPids;
  if (absl::Status status = CheckMounted(layout, kPids); !status.ok()) return status;
  const auto configure = [&](pids_bpf& object) {
    object.rodata->hierarchy = HierarchyOf(layout, kPids);
  };
  return Make<PidsTable>(layout, {kPids}, LoadWalk<pids_bpf>(configure));
}

std::optional<Timed<PidsTable::Reading>> PidsTable::Find(const Slot* slot,
                                                         bool with_descendants) const {
  const auto* record = RecordOf<PidsRecord>(slot);
  if (record == nullptr) return std::nullopt;
  const bool has_none = record->has_none_of_its_own && !with_descendants;
  if (!has_none && !record->has_one_process) return std::nullopt;
  return {{{has_none ? 0U : 1U, record->threads}, TimeOf(record->stamp)}};
}

}  // namespace cristat::bpf
